// Tier counts along the log, and the slider that goes back to any position.

import { complain, toast } from "./actions.js";
import { get, loader } from "./api.js";
import { chart, fill, h, path, svg } from "./dom.js";
import { button, failure } from "./parts.js";
import { go, place } from "./place.js";
import { TIERS, moment, number, tickFormat } from "./words.js";

const STACK = ["long_term", "short_term", "archived"];
const HEIGHT = 132;
const INSET = 9; // half the slider's thumb, so that the chart lines up with it
const SETTLE_MS = 180;
const SWIPE_PX = 12;

const total = (sample, tiers = STACK) => tiers.reduce((sum, tier) => sum + sample.counts[tier], 0);

function areas(samples, position, width) {
  const last = samples.at(-1).position;
  const most = Math.max(1, ...samples.map((sample) => total(sample)));
  const x = (at) => INSET + (last > 1 ? (at - 1) / (last - 1) : 1) * (width - 2 * INSET);
  const y = (value) => HEIGHT - (value / most) * (HEIGHT - 18);
  const edge = (layers) => samples.map((sample) => [x(sample.position), y(total(sample, STACK.slice(0, layers)))]);
  const cursor = x(Math.min(position, last));
  return svg("svg", { width, height: HEIGHT, role: "img", "aria-label": "Memories in each tier along the log" },
    svg("path", { class: "grid", d: `M${INSET} ${y(most)}H${width - INSET}` }),
    svg("text", { x: INSET, y: y(most) - 5 }, number(most)),
    STACK.map((tier, n) => svg("path", { class: `area ${tier}`, d: `${path([...edge(n + 1), ...edge(n).reverse()])}Z` })),
    position < last && [
      svg("rect", { class: "later", x: cursor, width: width - cursor, height: HEIGHT }),
      svg("path", { class: "cursor", d: `M${cursor} 8V${HEIGHT}` }),
    ]);
}

const nearest = (samples, position) => samples.findLast((sample) => sample.position <= position) ?? samples[0];

function ticks(samples) {
  const label = tickFormat(new Date(samples.at(-1).at) - new Date(samples[0].at));
  const labels = [0, 0.25, 0.5, 0.75, 1].map((share) => label(samples[Math.round(share * (samples.length - 1))].at));
  return labels.map((text, n) => h("span", null, text === labels[n - 1] ? "" : text));
}

export function tide() {
  let samples = [];
  let exact = null;
  let dragged = null; // the slider's position until it has settled into the URL
  let timer;
  const last = () => samples.at(-1).position;
  const chosen = () => dragged ?? place.position ?? last();

  const counts = h("dl", { class: "counts" });
  const when = h("div", { class: "when" });
  const axis = h("div", { class: "axis", "aria-hidden": "true" });
  const problem = h("div");
  const plot = chart("tide-plot", (width) => samples.length > 0 && areas(samples, chosen(), width));
  const slider = h("input", { type: "range", min: 1, step: 1, "aria-label": "Position in the log", oninput: slide });
  const day = h("input", { type: "date", required: true, max: "9999-12-30", "aria-label": "Date to go to" });
  const jump = h("form", { class: "jump", onsubmit: goToDay }, day, h("button", null, "Go to date"));
  const node = h("section", { class: "panel tide", "aria-label": "Tiers over time" },
    h("div", { class: "tide-head" }, counts, when, jump), problem, plot.node, slider, axis);

  function slide() {
    dragged = slider.valueAsNumber;
    draw();
    clearTimeout(timer);
    timer = setTimeout(() => {
      const position = dragged < last() ? dragged : null;
      dragged = null;
      go({ position }, { replace: true });
    }, SETTLE_MS);
  }

  function point(event) {
    if (!samples.length) return;
    const box = plot.node.getBoundingClientRect();
    slider.value = Math.round(1 + ((event.clientX - box.left - INSET) / (box.width - 2 * INSET)) * (last() - 1));
    slide();
  }

  // A finger that lands on the chart may be about to scroll, so it travels only once it has moved sideways.
  let pressed = null;
  let travelling = false;
  plot.node.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    [pressed, travelling] = [event, event.pointerType === "mouse"];
    plot.node.setPointerCapture(event.pointerId);
    if (travelling) point(event);
  });
  plot.node.addEventListener("pointermove", (event) => {
    if (!plot.node.hasPointerCapture(event.pointerId)) return; // a drag that began elsewhere
    travelling ||= Math.abs(event.clientX - pressed.clientX) > Math.max(SWIPE_PX, 2 * Math.abs(event.clientY - pressed.clientY));
    if (travelling) point(event);
  });

  // The slider jumps to a finger at once, and must jump back if that finger scrolls.
  let held = null;
  slider.addEventListener("pointerdown", (event) => (held = event.pointerType === "mouse" ? null : { position: place.position }));
  slider.addEventListener("pointercancel", () => {
    if (!held) return;
    clearTimeout(timer);
    dragged = null;
    go({ position: held.position }, { replace: true });
  });

  async function goToDay(event) {
    event.preventDefault();
    const found = await get("position", { at: new Date(`${day.value}T23:59:59.999`).toJSON() }).catch(complain);
    if (found?.position === 0) toast("The store is younger than that. This is its beginning.");
    if (found) go({ position: found.position < last() ? Math.max(found.position, 1) : null });
  }

  function backToNow() {
    go({ position: null });
    slider.focus();
  }

  function draw() {
    if (!samples.length) return;
    const position = chosen();
    const past = dragged === null ? place.position !== null : dragged < last();
    const sample = exact?.position === position && exact.scope === place.scope ? exact : nearest(samples, position);
    node.classList.toggle("past", past);
    node.classList.toggle("dry", !samples.some((each) => total(each)) && !past && samples.length === last());
    counts.classList.toggle("rough", sample.position !== position);
    slider.max = last();
    slider.value = position;
    slider.setAttribute("aria-valuetext", `Position ${position} of ${last()}, ${moment(sample.at)}`);
    fill(counts, Object.entries(TIERS).map(([tier, name]) =>
      h("div", { class: tier }, h("dt", null, name), h("dd", null, number(sample.counts[tier])))));
    fill(when,
      h("p", null,
        h("strong", { class: !past && "live" }, past ? `As it was on ${moment(sample.at)}` : "Now"),
        h("span", { class: "quiet" }, `Position ${number(position)}`, past ? ` of ${number(last())}` : " · slide to go back")),
      past && button("Back to now", backToNow, { "data-key": "now" }));
    fill(axis, ticks(samples));
    plot.redraw();
  }

  const loadLine = loader(node, "timeline", () => ({ scope: place.scope }), (answer) => {
    samples = answer;
    fill(problem);
    draw();
  }, failure(problem));

  const loadMoment = loader(counts, "moment", () => place.position && { scope: place.scope, position: place.position }, (answer) => {
    exact = { ...answer, scope: place.scope };
    draw();
  }, () => {}); // the list below reports the same error

  function moved() {
    draw();
    loadMoment();
  }

  return { node, moved, refresh: () => (loadLine(), moved()) };
}
