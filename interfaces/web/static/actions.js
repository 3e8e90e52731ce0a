// Making a change, and saying how it went.

import { post, session, signals } from "./api.js";
import { fill, h } from "./dom.js";
import { action, button } from "./parts.js";
import { number, sentence } from "./words.js";

const SHOWN_MS = 10_000;
const corner = document.getElementById("toast");
let timer;
let busy = false;

function dismiss() {
  if (corner.contains(document.activeElement)) document.getElementById("main").focus({ preventScroll: true });
  fill(corner);
}

export function toast(message, { undo, problem } = {}) {
  fill(corner,
    h("div", { class: problem ? "toast failed" : "toast" },
      h("span", null, message),
      undo && action("Undo", undo),
      button("×", dismiss, { "aria-label": "Close the message" })));
  clearTimeout(timer);
  if (!problem) timer = setTimeout(() => corner.matches(":hover, :focus-within") || dismiss(), SHOWN_MS);
}

export const complain = (error) => toast(sentence(error.message), { problem: true });

// Posts a change, and has the page catch up whatever comes of it.
export const send = (name, body) => post(name, body).finally(() => signals.dispatchEvent(new Event("changed")));

// One change at a time, so that a double click is one change.
export async function change(name, body, done, { undoable = false } = {}) {
  if (busy) return;
  busy = true;
  await send(name, body).then(({ position }) => toast(done, { undo: undoable && position && (() => undo(position)) }), complain);
  busy = false;
}

export const undo = (position, done = `Undid position ${number(position)}.`) => change("undo", { position }, done);

export function undoControl(event) {
  const key = { "data-key": `undo-${event.position}` };
  if (event.undone_at) return h("span", { class: "undone-note", tabindex: -1, ...key }, `Undone at ${number(event.undone_at)}`);
  const attributes = { class: "small", "aria-label": `Undo position ${event.position}`, ...key };
  return event.undoable && !session.read_only && action("Undo", () => undo(event.position), attributes);
}
