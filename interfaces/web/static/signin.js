// Asking for a token, and signing out.

import { hasToken, recalled, retain, session, setToken } from "./api.js";
import { h } from "./dom.js";
import { go, place } from "./place.js";

// Stands for a choice among these very scopes, without naming any.
const mark = (scope) => [...JSON.stringify([session.scopes, scope])].reduce((sum, each) => Math.imul(sum, 31) + each.codePointAt(0), 0);

// The next person to sign in gets none of this one's scope, memory or filters.
export function signOut() {
  sessionStorage.clear();
  if (place.scope) retain("scope", mark(place.scope));
  history.replaceState(null, "", location.pathname);
  location.reload();
}

// A token that sees the same scopes as the one that signed out is put back in the scope that was chosen.
export function resume() {
  const left = recalled("scope", null);
  const scope = left !== null && !place.scope && session.scopes.find((each) => mark(each) === left);
  retain("scope", null);
  if (scope) go({ scope }, { replace: true });
}

export function signIn() {
  const refused = hasToken();
  setToken(null);
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const submit = (event) => {
    event.preventDefault();
    setToken(token.value.trim());
    location.reload();
  };
  return h("form", { class: "panel signin", onsubmit: submit },
    h("h1", null, "This store needs a token"),
    h("p", { class: "quiet" }, "Use one that the server was started with. It is kept in this tab only, and you see just its scopes."),
    refused && h("p", { class: "problem", role: "alert" }, "The server did not accept that token."),
    h("label", { class: "field" }, h("span", null, "Token"), token),
    h("button", { class: "solid" }, "Open"));
}
