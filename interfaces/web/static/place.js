// Where the reader is, kept in the URL's fragment: view, scope, memory, position and conversation. Queries stay out
// of it, since the browser's history would keep them.

import { setToken } from "./api.js";

const NAMES = ["view", "scope", "id", "position", "conversation"];
const listeners = [];

export const place = {};

export function href(changes) {
  const next = { ...place, ...changes };
  return `#${new URLSearchParams(NAMES.filter((name) => next[name]).map((name) => [name, next[name]]))}`;
}

export const memoryHref = (id) => href({ view: null, id, conversation: null });

export const conversationHref = (conversation) => href({ view: "conversations", conversation, id: null, position: null });

function read() {
  const found = new URLSearchParams(location.hash.slice(1));
  for (const name of NAMES) place[name] = found.get(name) || null;
  place.position = /^[1-9]\d*$/.test(place.position) ? Number(place.position) : null;
  // Read by hand, because a "+" in a token is not a space.
  const token = /[#&]token=([^&]*)/.exec(location.hash)?.[1];
  if (token === undefined) return false;
  setToken(new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token"));
  history.replaceState(null, "", href({}));
  return true;
}

export function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href(changes));
  read();
  listeners.forEach((listener) => listener());
}

export const onMove = (listener) => listeners.push(listener);

read();
addEventListener("hashchange", () => (read() ? location.reload() : listeners.forEach((listener) => listener())));
