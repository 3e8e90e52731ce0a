// Where the reader is, kept in the URL's fragment: view, scope, memory, position and conversation. Queries stay out
// of it, since the browser's history would keep them.

import { recalled, retain, retainNoMore, setToken } from "./api.js";

const NAMES = ["view", "scope", "id", "position", "conversation"];
const listeners = [];

export const place = {};

export function href(changes) {
  const next = { ...place, ...changes };
  return `#${new URLSearchParams(NAMES.filter((name) => next[name]).map((name) => [name, next[name]]))}`;
}

export const memoryHref = (id) => href({ view: null, id, conversation: null });

export const conversationHref = (conversation) => href({ view: "conversations", conversation, id: null, position: null });

// A page cannot delete the tab's history. So each entry notes how many sign-outs came before it, and one that is
// older than the last sign-out is emptied when Back or Forward reaches it.
const stamp = () => ({ signOuts: recalled("sign-outs", 0) });

export function leaveNoTrace() {
  const { signOuts } = stamp();
  sessionStorage.clear();
  retain("sign-outs", signOuts + 1);
  retainNoMore();
  read();
}

function read() {
  if (!history.state) history.replaceState(stamp(), "");
  else if (history.state.signOuts < stamp().signOuts) history.replaceState(stamp(), "", location.pathname);
  const found = new URLSearchParams(location.hash.slice(1));
  for (const name of NAMES) place[name] = found.get(name) || null;
  place.position = /^[1-9]\d*$/.test(place.position) ? Number(place.position) : null;
  // Read by hand, because a "+" in a token is not a space.
  const token = /[#&]token=([^&]*)/.exec(location.hash)?.[1];
  if (token === undefined) return false;
  setToken(new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token"));
  history.replaceState(stamp(), "", href({}));
  return true;
}

export function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](stamp(), "", href(changes));
  read();
  listeners.forEach((listener) => listener());
}

// A listener is told whether the reader came by Back or Forward.
export const onMove = (listener) => listeners.push(listener);

read();
addEventListener("hashchange", () => {
  const returning = history.state !== null;
  if (read()) location.reload();
  else listeners.forEach((listener) => listener(returning));
});
