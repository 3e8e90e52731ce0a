// The search box, its filters, and the memories that match.

import { loader } from "./api.js";
import { fill, h, svg } from "./dom.js";
import { badge, button, empty, failure, marks, memoryText, options, scopeName, tags } from "./parts.js";
import { memoryHref, place } from "./place.js";
import { TIERS, count, date, number, percent } from "./words.js";

const PAGE = 25;
const TYPING_MS = 150;
const STATUSES = { "": "Current", superseded: "Superseded", merged: "Merged", forgotten: "Forgotten", erased: "Erased" };
const ORDERS = { "": "Newest", oldest: "Oldest", important: "Most important", energetic: "Most energy" };
const REASONS = { keyword: "words", exact: "exact match", conflict: "contradicts a hit", successor: "outdating a hit", predecessor: "holding before a hit" };

const field = (label, control) => h("label", { class: "field" }, h("span", null, label), control);

function reasons(why) {
  const shares = Object.entries(why).sort((a, b) => b[1] - a[1]);
  const before = (n) => shares.slice(0, n).reduce((sum, [, share]) => sum + share, 0);
  const segment = ([, share], n) => svg("rect", { x: `${before(n) * 100}%`, width: `${share * 100}%`, height: "100%" });
  return h("span", { class: "why" },
    svg("svg", { class: "shares", "aria-hidden": "true" }, shares.map(segment)),
    h("span", null, "Found by ", shares.map(([name, share]) => `${REASONS[name] ?? name}\u00a0${percent(share)}`).join(" · ")));
}

function row(memory, now) {
  return h("li", null,
    h("a", { class: "hit", href: memoryHref(memory.id), "data-key": memory.id },
      h("span", { class: "hit-text" }, memoryText(memory)),
      h("span", { class: "meta" },
        badge(memory),
        memory.pinned && h("span", { class: "note" }, "Pinned"),
        memory.conflicts.length > 0 && h("span", { class: "note warning" }, "Contradicted"),
        marks(memory, now),
        scopeName(memory.scope),
        Boolean(memory.context) && h("bdi", { class: "context", title: "Context" }, memory.context),
        tags(memory.tags.slice(0, 4)),
        h("time", { datetime: memory.at }, date(memory.at))),
      memory.why && reasons(memory.why)));
}

function nothing(given) {
  if (Object.keys(given).some((name) => name !== "order")) {
    return empty("Nothing matches", "Try other words, fewer filters or another scope.");
  }
  if (place.position) return empty("Nothing yet at this position", "Slide to the right to watch the memories arrive.");
  return empty("No memories here yet", "Save one from your agent or the command line, and it will appear by itself.",
    'ebbtide remember "The staging database is on port 5433"');
}

export function search() {
  let offset = 0;
  let timer;
  const query = h("input", { type: "search", name: "q", id: "query", "aria-label": "Search memories",
    placeholder: "Search by words or meaning", maxlength: 2000 });
  const status = h("select", { name: "status" }, options(STATUSES));
  const order = h("select", { name: "order" }, options(ORDERS));
  const active = h("span", { class: "pill" });
  const tally = h("p", { class: "tally quiet", role: "status" });
  const form = h("form", { role: "search", autocomplete: "off", oninput: edited, onreset: edited, onsubmit: (event) => event.preventDefault() },
    h("div", { class: "query" }, query, h("kbd", { "aria-hidden": "true" }, "/")),
    tally,
    h("details", null, h("summary", null, "Filters", active),
      h("div", { class: "filters" },
        field("Tier", h("select", { name: "tier" }, options({ "": "Any", ...TIERS }))),
        field("Status", status),
        field("Order", order),
        field("Tags, any of", h("input", { name: "tags", placeholder: "work, travel" })),
        field("Context", h("input", { name: "context" })),
        field("Least importance", h("input", { name: "min_importance", type: "number", min: 0, max: 1, step: 0.1 })),
        field("From", h("input", { name: "since", type: "date", max: "9999-12-30" })),
        field("To", h("input", { name: "until", type: "date", max: "9999-12-30" })),
        h("button", { type: "reset" }, "Clear all"))));
  const results = h("div", { class: "results" });
  const node = h("section", { class: "panel search", "aria-label": "Search", onkeydown: step }, form, results);

  const given = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));

  function parameters() {
    const { since, until, ...rest } = given();
    const local = (day, time) => day && new Date(`${day}T${time}`).toJSON();
    const days = { since: local(since, "00:00"), until: local(until, "23:59:59.999") };
    return { ...rest, ...days, scope: place.scope, position: place.position, offset, limit: PAGE };
  }

  function edited() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      // A search ranks the current memories by relevance, so these two apply only without one.
      status.disabled = order.disabled = query.value.trim() !== "";
      fill(active, Object.keys(given()).filter((name) => name !== "q").length || null);
      turn(0);
    }, TYPING_MS);
  }

  function turn(to) {
    offset = to;
    load();
  }

  function step(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [query, ...results.querySelectorAll(".hit")];
    if (!by || !stops.includes(event.target)) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + by]?.focus();
  }

  function mark() {
    for (const hit of results.querySelectorAll(".hit")) {
      hit.href = memoryHref(hit.dataset.key);
      hit.setAttribute("aria-current", hit.dataset.key === place.id);
    }
  }

  function show({ memories, total, more, mode, notice, weak, as_of }) {
    if (!memories.length && offset) return turn(0);
    const range = `${number(offset + 1)}–${number(offset + memories.length)}`;
    const how = mode === "keyword" ? "by words alone" : "by words and meaning";
    fill(tally, mode ? `${more || offset ? `Hits ${range}` : count(memories.length, "hit")}, ${how}` : count(total, "memory", "memories"));
    fill(results,
      notice && h("p", { class: "notice" }, notice),
      weak && memories.length > 0 && h("p", { class: "notice" }, "Even the best hit is weak. The store may not hold the answer."),
      memories.length ? h("ul", null, memories.map((memory) => row(memory, as_of))) : nothing(given()),
      (more || offset > 0) && h("div", { class: "pager" },
        button("Previous", () => (turn(offset - PAGE), node.scrollIntoView()), { disabled: !offset, "data-key": "previous" }),
        h("span", { class: "quiet" }, range),
        button("Next", () => (turn(offset + PAGE), node.scrollIntoView()), { disabled: !more, "data-key": "next" })));
    mark();
  }

  const load = loader(results, "memories", parameters, show, (error) => {
    fill(tally);
    failure(results)(error);
  });
  return { node, mark, refresh: load, restart: () => turn(0) };
}
