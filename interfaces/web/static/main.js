// The frame of the page: tabs, the choice of scope, and keeping the open view up to date.

import { agents } from "./agents.js";
import { get, hasToken, session, signals } from "./api.js";
import { conversations } from "./conversations.js";
import { fill, h, patch } from "./dom.js";
import { feed } from "./feed.js";
import { memories } from "./memories.js";
import { button, failure } from "./parts.js";
import { go, href, onMove, place } from "./place.js";
import { reviews } from "./reviews.js";
import { scopePicker } from "./scopes.js";
import { signIn, signOut } from "./signin.js";
import { themeButton } from "./theme.js";

const POLL_MS = 1500;
const STALE_MS = 60_000; // memories begin to fade while the log stands still
const [main, tabs, tools, offline] = ["main", "tabs", "tools", "offline"].map((id) => document.getElementById(id));
const VIEWS = new Map([
  [null, ["Memories", memories]],
  ["activity", ["Activity", feed]],
  ["reviews", ["Reviews", reviews]],
  ["conversations", ["Conversations", conversations]],
  ["agents", ["Agents", agents]],
]);
const built = new Map();
const left = new Map(); // for each view, where the reader was in it
let open = null;
let address = null;
let locked = false;

const picker = scopePicker({ "aria-label": "Scope" });

async function loadSession() {
  const { scope } = place;
  Object.assign(session, await get("session", { scope }), { scope, asked: Date.now() });
}

function drawFrame() {
  const current = VIEWS.has(place.view) ? place.view : null;
  const offered = [...VIEWS].filter(([view]) => view !== "agents" || session.ledger || view === current);
  patch(tabs, offered.map(([view, [name]]) =>
    h("a", { href: href({ view, id: null, position: null, conversation: null }), "aria-current": view === current && "page", "data-key": name },
      name, view === "reviews" && h("span", { class: "pill" }, session.reviews + session.fading || null))));
  main.classList.toggle("one-scope", picker.draw().length === 1);
  return current;
}

function route(returning) {
  if (locked) return;
  if (place.scope !== session.scope) catchUp();
  const [name, build] = VIEWS.get(drawFrame());
  if (!built.has(name)) built.set(name, build());
  if (open) left.set(open, { address, top: scrollY, focused: document.activeElement });
  address = href({});
  if (open === built.get(name)) return open.moved();
  open = built.get(name);
  document.title = `${name} · Ebbtide`;
  fill(main, open.node);
  const before = returning && left.get(open)?.address === address ? left.get(open) : null;
  scrollTo(0, before?.top ?? 0);
  before?.focused.focus({ preventScroll: true });
  ((before ? open.resumed : open.opened) ?? open.refresh)();
}

// The open view is asked again only when the log has grown, or the server has come back.
async function catchUp() {
  try {
    const { position } = await get("position");
    if (position !== session.position || place.scope !== session.scope || !offline.hidden || Date.now() - session.asked > STALE_MS) {
      await loadSession();
      drawFrame();
      open.refresh();
    }
    offline.hidden = true;
  } catch {
    offline.hidden = locked;
  }
}

async function poll() {
  if (locked) return;
  if (!document.hidden) await catchUp();
  setTimeout(poll, POLL_MS);
}

signals.addEventListener("changed", catchUp);
signals.addEventListener("signin", () => {
  if (locked) return;
  locked = true;
  fill(tabs);
  fill(tools, themeButton());
  fill(main, signIn());
  main.querySelector("input").focus();
});
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !open || locked) return;
  if (event.target.closest("input:not([type=range], [type=radio], [type=checkbox]), select, dialog")) return;
  event.preventDefault();
  if (!document.getElementById("query")?.offsetParent) go({ view: null, id: null });
  document.getElementById("query").select();
  document.getElementById("query").focus();
});

try {
  await loadSession();
  fill(tools, session.read_only && h("span", { class: "note" }, "Read-only"), picker.node, themeButton(), hasToken() && button("Sign out", signOut));
  onMove(route);
  route();
  setTimeout(poll, POLL_MS);
} catch (error) {
  if (!locked) failure(main)(error);
}
