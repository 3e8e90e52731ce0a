// Requests to the server, and the token that goes with them. The token lasts as long as the tab.

const TOKEN = "ebbtide-token";

// "signin": a token is needed. "changed": this page has changed the store.
export const signals = new EventTarget();

// What the server last said of the store and of this token's rights.
export const session = {};

let retaining = true;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

export function setToken(token) {
  if (token) sessionStorage.setItem(TOKEN, token);
  else sessionStorage.removeItem(TOKEN);
}

// Filters and the like, which last as long as the tab. They stay out of the address, and so out of the history.
export const recalled = (name, otherwise) => JSON.parse(sessionStorage.getItem(`ebbtide-${name}`)) ?? otherwise;
export const retain = (name, value) => retaining && sessionStorage.setItem(`ebbtide-${name}`, JSON.stringify(value));

// For the moment between signing out and reloading, in which a timer can still fire.
export function retainNoMore() {
  retaining = false;
}

// A command that reaches this store and scope, or nothing if this token is not told where the store is.
export const command = (words, flags = ["store", "scope"]) =>
  session.flags && [words, ...flags.map((name) => session.flags[name])].filter(Boolean).join(" ");

async function send(url, options = {}) {
  const headers = { ...options.headers };
  // A header cannot hold every character. One that it cannot hold is in no token, and the server will say so.
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN).replace(/[^ -~]/g, "?")}`;
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Error("the server does not answer");
  });
  const body = await response.json().catch(() => null);
  if (response.ok) return body;
  if (response.status === 401) signals.dispatchEvent(new Event("signin"));
  const message = typeof body?.error === "string" ? body.error : `the server answered ${response.status}`;
  throw Object.assign(new Error(message), { status: response.status });
}

export function get(name, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return send(`/api/${name}?${new URLSearchParams(given)}`);
}

export const post = (name, body) =>
  send(`/api/${name}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

// Keeps a part of the page up to date with at most one request in flight, however often it is asked. An answer to
// a question that has changed meanwhile is dropped, and the last view stays until the next is ready.
export function loader(node, name, parameters, show, fail) {
  let running = false;
  let again = false;
  let shown = null;
  return async function load() {
    again = true;
    if (running) return;
    running = true;
    node.setAttribute("aria-busy", "true");
    while (again) {
      again = false;
      const asked = JSON.stringify(parameters());
      if (asked === "null") {
        shown = null;
        continue;
      }
      const outcome = await get(name, JSON.parse(asked)).then((answer) => ({ answer }), (error) => ({ error }));
      const seen = outcome.error ? null : asked + JSON.stringify(outcome.answer);
      again ||= asked !== JSON.stringify(parameters());
      if (asked !== JSON.stringify(parameters()) || (seen && seen === shown)) continue;
      shown = seen;
      if (outcome.error) fail(outcome.error);
      else show(outcome.answer);
    }
    running = false;
    node.removeAttribute("aria-busy");
  };
}
