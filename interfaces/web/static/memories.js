// The first view: the tide of tiers above, and the search beside one memory.

import { detail } from "./detail.js";
import { h } from "./dom.js";
import { go, place } from "./place.js";
import { search } from "./search.js";
import { tide } from "./tide.js";

export function memories() {
  const [tiers, list, one] = [tide(), search(), detail()];
  const columns = h("div", { class: "columns" }, list.node, one.node);
  const node = h("div", { class: "view" }, h("h1", { class: "unseen" }, "Memories"), tiers.node, columns);
  let before = { ...place };

  one.node.addEventListener("keydown", (event) => event.key === "Escape" && go({ id: null }));

  function arrange() {
    one.node.hidden = !place.id;
    columns.classList.toggle("open", Boolean(place.id));
    list.mark();
  }

  function followSelection() {
    if (place.id) {
      one.node.scrollTop = 0;
      one.node.focus({ preventScroll: true });
      // On a narrow screen the memory takes the list's place, which may be out of sight.
      if (!list.node.offsetParent) one.node.scrollIntoView();
    } else {
      list.node.querySelector(`[data-key="${CSS.escape(before.id)}"]`)?.focus();
    }
  }

  function moved() {
    arrange();
    if (place.scope !== before.scope) tiers.refresh();
    else tiers.moved();
    if (place.scope !== before.scope || place.position !== before.position) list.restart();
    if (place.id !== before.id) followSelection();
    one.refresh();
    before = { ...place };
  }

  function refresh() {
    arrange();
    before = { ...place };
    [tiers, list, one].forEach((part) => part.refresh());
  }

  function opened() {
    refresh();
    if (place.id) followSelection();
  }

  return { node, moved, refresh, opened };
}
