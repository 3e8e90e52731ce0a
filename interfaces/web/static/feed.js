// What the actors and the callers did, newest first, with undo.

import { undoControl } from "./actions.js";
import { loader } from "./api.js";
import { fill, h } from "./dom.js";
import { button, choices, empty, failure, heading, quote, scopeName, summary } from "./parts.js";
import { href, place } from "./place.js";
import { capital, clock, count, date, number, percent } from "./words.js";

const SHOWN = { decisions: "Decisions", merges: "Merges", changes: "Changed facts", tiers: "Tiers", links: "Links", all: "Every event" };

function entry(event, fresh) {
  const then = href({ view: null, position: event.position, id: event.memories[0]?.id });
  return h("li", { class: ["entry", fresh && "fresh", event.undone_at && "undone"].filter(Boolean).join(" ") },
    h("div", { class: "entry-kind" },
      h("span", { class: "kind", "data-kind": event.kind }, capital(event.kind)),
      h("time", { class: "quiet", datetime: event.at }, clock(event.at))),
    h("div", { class: "entry-body" },
      h("p", { class: "said" }, summary(event)),
      event.memories.map((memory) => quote(memory, `${event.position}-${memory.id}`)),
      h("p", { class: "meta" },
        event.more > 0 && h("span", null, `and ${count(event.more, "more memory", "more memories")}`),
        h("bdi", null, `by ${event.origin}`),
        event.confidence != null && h("span", null, `${percent(event.confidence)} confident`),
        event.flagged && h("span", { class: "note warning" }, "Worth a look"),
        scopeName(event.scope),
        h("a", { href: then, title: "See the store as it was then", "data-key": `at-${event.position}` }, `position ${number(event.position)}`))),
    undoControl(event));
}

export function feed() {
  let show = "decisions";
  let pages = []; // for each page turned, the position that it lies before
  let newest = Infinity;
  const list = h("div", { class: "feed" });

  function turn(to) {
    [pages, newest] = [to, Infinity];
    refresh();
    scrollTo(0, 0);
  }

  function draw({ events, more }) {
    const days = [...new Set(events.map((event) => date(event.at)))];
    fill(list,
      days.map((day) => [
        h("h2", { class: "day" }, day),
        h("ol", { class: "panel" }, events.filter((event) => date(event.at) === day).map((event) => entry(event, event.position > newest))),
      ]),
      !events.length && h("div", { class: "panel" },
        empty("Nothing of this kind yet", "The actors merge, link, promote and archive in the background. To run them now:", "ebbtide consolidate")),
      (more || pages.length > 0) && h("div", { class: "pager" },
        button("Newer", () => turn(pages.slice(0, -1)), { disabled: !pages.length, "data-key": "newer" }),
        button("Older", () => turn([...pages, events.at(-1).position]), { disabled: !more, "data-key": "older" })));
    newest = events[0]?.position ?? 0;
  }

  const refresh = loader(list, "feed", () => ({ scope: place.scope, show, before: pages.at(-1) }), draw, failure(list));
  const filter = choices("Show", SHOWN, (value) => {
    show = value;
    turn([]);
  });
  const node = h("div", { class: "view narrow" }, heading("Activity", "Every decision as it is made, with its reason.", filter), list);
  return { node, refresh, moved: () => turn([]) };
}
