// What the actors and the callers did, newest first, with undo.

import { undoControl } from "./actions.js";
import { command, loader, recalled, retain } from "./api.js";
import { h, patch } from "./dom.js";
import { button, choices, empty, failure, heading, ownLines, quote, scopeName, summary } from "./parts.js";
import { conversationHref, href, place } from "./place.js";
import { capital, clock, count, date, number, percent } from "./words.js";

const SHOWN = { decisions: "Decisions", merges: "Merges", changes: "Changed facts", tiers: "Tiers", links: "Links", given: "Given", all: "Every event" };

function entry(event, fresh) {
  const then = href({ view: null, position: event.position, id: event.memories[0]?.id });
  return h("li", { "data-key": `event-${event.position}`, class: ["entry", fresh && "fresh", event.undone_at && "undone"].filter(Boolean).join(" ") },
    h("div", { class: "entry-kind" },
      h("span", { class: "kind", "data-kind": event.kind }, capital(event.kind)),
      h("time", { class: "quiet", datetime: event.at }, clock(event.at))),
    h("div", { class: "entry-body" },
      h("p", { class: "said" }, summary(event)),
      event.details.before && h("p", { class: "quote before" }, h("span", { class: "unseen" }, "Before: "), h("del", null, ownLines(event.details.before))),
      event.memories.map((memory) => quote(memory, `${event.position}-${memory.id}`)),
      h("p", { class: "meta" },
        event.more > 0 && h("span", null, `and ${count(event.more, "more memory", "more memories")}`),
        h("bdi", null, `by ${event.origin}`),
        event.confidence != null && h("span", null, `${percent(event.confidence)} confident`),
        event.flagged && h("span", { class: "note warning" }, "Worth a look"),
        event.memories.some((memory) => memory.reworded_since) && h("span", { class: "note" }, "Reworded since"),
        event.details.conversation && h("a", { href: conversationHref(event.details.conversation) }, "Open the conversation"),
        scopeName(event.scope),
        h("a", { href: then, title: "See the store as it was then", "data-key": `at-${event.position}` }, `position ${number(event.position)}`))),
    undoControl(event));
}

export function feed() {
  let show = recalled("feed", "decisions");
  let pages = []; // for each page turned, the position that it lies before
  let top = null; // the first page stays before this position while the reader may be about to click in it
  let newest = Infinity;
  let touched = false;
  let turns = 0; // sent along, so that an answer that has not changed is drawn again after one
  const list = h("div", { class: "feed", onpointerdown: (event) => (touched = event.pointerType !== "mouse") });
  const news = h("div", { class: "news" });
  const inUse = () => touched || scrollY > 0 || list.matches(":hover") || matchMedia("(hover: none)").matches;

  function turn(to) {
    [pages, top, newest, turns] = [to, null, Infinity, turns + 1];
    refresh();
    scrollTo(0, 0);
  }

  function release() {
    top = null;
    refresh();
  }

  function draw({ events, more, newer }) {
    const held = !pages.length && newer > 0;
    if (held && !inUse()) return release();
    patch(news, held && button(`Show ${count(newer, "new event")}${newer < 100 ? "" : " and more"}`, () => (scrollTo(0, 0), release()), { class: "solid" }));
    const days = [...new Set(events.map((event) => date(event.at)))];
    patch(list,
      days.map((day) => [
        h("h2", { class: "day" }, day),
        h("ol", { class: "panel", "data-key": day }, events.filter((event) => date(event.at) === day).map((event) => entry(event, event.position > newest))),
      ]),
      !events.length && h("div", { class: "panel" },
        empty("Nothing of this kind yet", "The actors merge, link, promote and archive in the background.", command("ebbtide consolidate"))),
      (more || pages.length > 0) && h("div", { class: "pager" },
        button("Newer", () => turn(pages.slice(0, -1)), { disabled: !pages.length, "data-key": "newer" }),
        button("Older", () => turn([...pages, events.at(-1).position]), { disabled: !more, "data-key": "older" })));
    newest = events[0]?.position ?? 0;
    if (!pages.length && newest) top = newest + 1;
  }

  const refresh = loader(list, "feed", () => ({ scope: place.scope, show, before: pages.at(-1) ?? top, turns }), draw, failure(list));
  const filter = choices("Show", SHOWN, show, (value) => {
    retain("feed", (show = value));
    turn([]);
  });
  const node = h("div", { class: "view narrow" }, heading("Activity", "Every decision as it is made, with its reason.", filter), news, list);
  return { node, refresh, moved: () => turn([]), opened: () => turn([]) };
}
