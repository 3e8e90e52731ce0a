// Building elements. A string child always becomes a text node, so nothing here can turn text into markup.

const handlers = new WeakMap(); // for each node, the names of its handlers
const kept = new WeakSet();

function filled(node, attributes, children) {
  const entries = Object.entries(attributes ?? {});
  for (const [name, value] of entries) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  handlers.set(node, entries.map(([name]) => name).filter((name) => name.startsWith("on")));
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);

export const h = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The page redraws while it is in use, so focus returns to the element with the same data-key, or else to the node.
function keepingFocus(node, redraw) {
  const focused = node.contains(document.activeElement) ? document.activeElement : null;
  redraw();
  if (!focused || focused === node) return;
  const twin = `[data-key="${CSS.escape(focused.dataset.key ?? "")}"]:not(:disabled)`;
  const again = focused.isConnected && !focused.disabled ? focused : node.querySelector(twin);
  if (!again) node.tabIndex = -1;
  (again || node).focus({ preventScroll: true });
}

// Replaces a node's children.
export const fill = (node, ...children) => keepingFocus(node, () => node.replaceChildren(...present(children)));

// Like `fill`, but changes only what differs. Selected text, a scrolled box and a click that has begun all survive.
export const patch = (node, ...children) =>
  keepingFocus(node, () => reconcile(node, present(children).map((child) => (child instanceof Node ? child : new Text(child)))));

// Marks a node that its maker goes on changing, so that `patch` uses that very node.
export const keep = (node) => (kept.add(node), node);

function reconcile(parent, wanted) {
  const spare = new Set([...parent.childNodes].filter((old) => !kept.has(old)));
  const next = wanted.map((fresh) => {
    const old = !kept.has(fresh) && [...spare].find((each) => each.nodeName === fresh.nodeName && each.dataset?.key === fresh.dataset?.key);
    spare.delete(old);
    return old ? updated(old, fresh) : fresh;
  });
  [...parent.childNodes].filter((old) => !next.includes(old)).forEach((old) => old.remove());
  next.forEach((child, n) => parent.childNodes[n] === child || parent.insertBefore(child, parent.childNodes[n] ?? null));
}

function updated(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of [...handlers.get(old), ...handlers.get(fresh)]) old[name] = fresh[name];
  handlers.set(old, handlers.get(fresh));
  if (old.type === "checkbox") old.checked = fresh.checked;
  reconcile(old, [...fresh.childNodes]);
  return old;
}

// A chart is drawn at its real width, so that its labels keep their size on a phone.
export function chart(className, draw) {
  const node = keep(h("div", { class: className }));
  let width = 0;
  const redraw = () => width && fill(node, draw(width));
  const observer = new ResizeObserver(([entry]) => {
    if (entry.contentRect.width === width) return;
    width = entry.contentRect.width;
    requestAnimationFrame(redraw);
  });
  observer.observe(node);
  return { node, redraw };
}

export const path = (points) => points.map(([x, y], n) => `${n ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");
