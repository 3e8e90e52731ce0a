// Asking for a token, and signing out.

import { hasToken, setToken } from "./api.js";
import { h } from "./dom.js";
import { leaveNoTrace } from "./place.js";

// The next person to sign in gets none of this one's scope, memory or filters.
export function signOut() {
  leaveNoTrace();
  location.reload();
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
