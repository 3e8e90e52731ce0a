// The search box, its filters, and the memories that match.

import { command, loader, recalled, retain, session } from "./api.js";
import { fill, h, patch, svg } from "./dom.js";
import { add } from "./editor.js";
import { badge, button, empty, failure, field, marks, memoryText, options, origin, scopeName } from "./parts.js";
import { memoryHref, place } from "./place.js";
import { scopePicker } from "./scopes.js";
import { TIERS, count, date, number, percent, typedTags } from "./words.js";

const PAGE = 25;
const TYPING_MS = 150;
const STATUSES = { "": "Current", forgotten: "Forgotten", superseded: "Superseded", merged: "Merged", erased: "Erased", any: "Any" };
const ORDERS = { "": "Newest", oldest: "Oldest", important: "Most important", energetic: "Most energy" };
const REASONS = { id: "its id", keyword: "words", exact: "exact match", conflict: "contradicts a hit", successor: "outdating a hit", predecessor: "holding before a hit" };

function reasons(why) {
  const shares = Object.entries(why).sort((a, b) => b[1] - a[1]);
  const before = (n) => shares.slice(0, n).reduce((sum, [, share]) => sum + share, 0);
  const segment = ([, share], n) => svg("rect", { x: `${before(n) * 100}%`, width: `${share * 100}%`, height: "100%" });
  return h("span", { class: "why" },
    svg("svg", { class: "shares", "aria-hidden": "true" }, shares.map(segment)),
    h("span", null, "Found by ", shares.map(([name, share]) => `${REASONS[name] ?? name}\u00a0${percent(share)}`).join(" · ")));
}

function row(memory, now) {
  return h("li", { "data-key": `row-${memory.id}` },
    h("a", { class: "hit", href: memoryHref(memory.id), "data-key": memory.id },
      h("span", { class: "hit-text" }, memoryText(memory)),
      Boolean(memory.surroundings) && h("bdi", { class: "around" }, memory.surroundings),
      h("span", { class: "meta" },
        badge(memory),
        memory.pinned && h("span", { class: "note" }, "Pinned"),
        memory.conflicts.length > 0 && h("span", { class: "note warning" }, "Contradicted"),
        marks(memory, now),
        scopeName(memory.scope),
        origin(memory),
        h("time", { datetime: memory.at }, date(memory.at))),
      memory.why && reasons(memory.why)));
}

function nothing(given) {
  if (Object.keys(given).some((name) => name !== "order")) {
    return empty("Nothing matches", "Try other words, fewer filters or another scope.");
  }
  if (place.position) return empty("Nothing yet at this position", "Slide to the right to watch the memories arrive.");
  return empty("No memories here yet", "Add one here, or save one from your agent and it will appear by itself.",
    command('ebbtide remember "The staging database is on port 5433"'));
}

export function search() {
  const before = recalled("search", { given: {}, offset: 0, open: false });
  let { offset } = before;
  let timer;
  const query = h("input", { type: "search", name: "q", id: "query", "aria-label": "Search memories",
    placeholder: "Words, meaning or an id", maxlength: 2000 });
  const status = h("select", { name: "status" }, options(STATUSES));
  const order = h("select", { name: "order" }, options(ORDERS));
  const project = scopePicker();
  const adding = button("Add…", add, { class: "solid", "aria-label": "Add a memory" });
  const suggestions = Object.fromEntries(["source", "author"].map((name) => [name, h("datalist", { id: `known-${name}` })]));
  const active = h("span", { class: "pill" });
  const tally = h("p", { class: "tally quiet", role: "status" });
  const form = h("form", { role: "search", autocomplete: "off", autocapitalize: "none", oninput: edited, onreset: cleared, onsubmit: (event) => event.preventDefault() },
    h("div", { class: "query-row" }, h("div", { class: "query" }, query, h("kbd", { "aria-hidden": "true" }, "/")),
      !session.read_only && adding),
    tally,
    h("details", { open: before.open, ontoggle: note }, h("summary", null, "Filters", active),
      h("div", { class: "filters" },
        field("Project", project.node),
        field("Tier", h("select", { name: "tier" }, options({ "": "Any", ...TIERS }))),
        field("Status", status),
        field("Order", order),
        field("Tags, any of", h("input", { name: "tags", placeholder: "work, travel" })),
        field("Context", h("input", { name: "context" })),
        field("Source", h("input", { name: "source", list: "known-source" })),
        field("Author", h("input", { name: "author", list: "known-author" })),
        field("Least importance", h("input", { name: "min_importance", type: "number", min: 0, max: 1, step: 0.1 })),
        field("From", h("input", { name: "since", type: "date", max: "9999-12-30" })),
        field("To", h("input", { name: "until", type: "date", max: "9999-12-30" })),
        h("button", { type: "reset" }, "Clear all"))),
    Object.values(suggestions));
  const results = h("div", { class: "results" });
  const node = h("section", { class: "panel search", "aria-label": "Search", onkeydown: step }, form, results);

  const given = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));

  function parameters() {
    const { since, until, tags, source, ...rest } = given();
    const local = (day, time) => day && new Date(`${day}T${time}`).toJSON();
    const days = { since: local(since, "00:00"), until: local(until, "23:59:59.999") };
    const labels = { tags: tags && typedTags(tags).join(), source: source?.trim() };
    return { ...rest, ...days, ...labels, scope: place.scope, position: place.position, offset, limit: PAGE };
  }

  function note() {
    // A search ranks by relevance, so the order applies only without one.
    order.disabled = query.value.trim() !== "";
    fill(active, Object.keys(given()).filter((name) => name !== "q").length || null);
    retain("search", { given: given(), offset, open: form.querySelector("details").open });
  }

  function edited() {
    note();
    clearTimeout(timer);
    timer = setTimeout(() => turn(0), TYPING_MS);
  }

  function cleared() {
    setTimeout(edited); // the fields are emptied only after this event
    project.clear();
  }

  function turn(to) {
    offset = to;
    note();
    load();
  }

  function widen() {
    status.value = "forgotten";
    turn(0);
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
    for (const [name, list] of Object.entries(suggestions)) {
      patch(list, [...new Set(memories.map((memory) => memory[name]))].filter(Boolean).map((value) => h("option", { value })));
    }
    fill(tally, memories[0]?.why?.id ? "Found by its id" : mode ? `${more || offset ? `Hits ${range}` : count(memories.length, "hit")}, ${how}` : count(total, "memory", "memories"));
    patch(results,
      notice && h("p", { class: "notice" }, notice),
      weak && memories.length > 0 && h("p", { class: "notice" }, "Even the best hit is weak. The store may not hold the answer."),
      memories.length ? h("ul", null, memories.map((memory) => row(memory, as_of))) : nothing(given()),
      (weak || !memories.length) && mode && !status.value && h("p", { class: "pager", "data-key": "widen" }, button("Search among forgotten memories", widen)),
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
  for (const [name, value] of Object.entries(before.given)) form.elements[name].value = value;
  note();

  function refresh() {
    project.draw();
    adding.disabled = Boolean(place.position);
    load();
  }

  return { node, mark, refresh, restart: () => (turn(0), refresh()) };
}
