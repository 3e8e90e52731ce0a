// Choosing a scope. A coding agent's project is a scope too.

import { session } from "./api.js";
import { h, patch } from "./dom.js";
import { go, place } from "./place.js";
import { scopeLabel } from "./words.js";

export function scopePicker(attributes) {
  const choose = (scope) => go({ scope, id: null, conversation: null });
  const node = h("select", { ...attributes, onchange: () => choose(node.selectedOptions[0].dataset.other ? prompt("Name of the scope") : node.value) });

  function draw() {
    const scopes = [...new Set([...session.scopes, place.scope])].filter(Boolean);
    patch(node,
      h("option", { value: "" }, "All scopes"),
      scopes.map((scope) => h("option", { value: scope, "data-key": scope }, scopeLabel(scope))),
      session.more_scopes > 0 && h("option", { "data-other": "yes" }, "Another scope…"));
    node.value = place.scope ?? "";
    return scopes;
  }

  return { node, draw, clear: () => place.scope && choose(null) };
}
