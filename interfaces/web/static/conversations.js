// Coding agents' conversations: what the hooks captured from each, and which memories they gave to it.

import { command, loader } from "./api.js";
import { h, patch } from "./dom.js";
import { badge, button, empty, failure, heading, quote, scopeName } from "./parts.js";
import { conversationHref, href, place } from "./place.js";
import { capital, count, moment } from "./words.js";

const [LISTED, MOST_LISTED, STEPS, MOST_STEPS] = [25, 1000, 100, 5000];

const title = (talk) => (talk.title ? h("bdi", null, talk.title) : h("i", null, "A conversation with no captured turn"));

const facts = (talk) => [
  Boolean(talk.client) && h("bdi", { class: "note" }, talk.client),
  scopeName(talk.scope),
  h("span", null, `${count(talk.turns, "turn")} captured`),
  h("span", null, `${count(talk.given, "memory", "memories")} given`),
  h("time", { datetime: talk.at }, moment(talk.at)),
];

const row = (talk) =>
  h("li", { "data-key": `row-${talk.id}` },
    h("a", { class: "hit", href: conversationHref(talk.id), "aria-current": String(talk.id === place.conversation), "data-key": talk.id },
      h("span", { class: "hit-text" }, title(talk)), h("span", { class: "meta" }, facts(talk))));

const since = (memory) => [
  memory.status !== "current" && memory.status !== "erased" && badge(memory),
  memory.reworded_since && h("span", { class: "note" }, "Reworded since"),
  memory.outdated_by && h("span", { class: "note warning" }, "Outdated"),
];

function step({ kind, position, at, memories, notes }) {
  const [key, time] = [{ "data-key": `step-${position}` }, h("time", { datetime: at }, moment(at))];
  if (kind === "said") {
    const [turn] = memories;
    return h("li", { class: "side", ...key },
      h("p", { class: "meta" }, h("strong", null, "Captured from the ", h("bdi", null, turn.author ?? "conversation")), time, since(turn),
        notes.map((note) => h("span", { class: "note warning" }, capital(note)))),
      quote(turn, `turn-${position}`));
  }
  const given = count(memories.length, "memory", "memories");
  const words = { brief: `Given ${given} as its brief`, given: `Given ${given} for the prompt`, compacted: "Compacted: it no longer holds what it was given" };
  return h("li", { class: "gift", ...key },
    h("p", { class: "meta" }, h("span", { class: "agent" }, words[kind]), time),
    memories.map((memory) => [quote(memory, `gift-${position}-${memory.id}`), since(memory).some(Boolean) && h("p", { class: "meta" }, since(memory))]));
}

export function conversations() {
  let [listed, steps, talks, before] = [LISTED, STEPS, null, null];
  const list = h("section", { class: "panel search talks", "aria-label": "Conversations" });
  const one = h("article", { class: "panel detail", "aria-label": "Conversation", tabindex: -1 });
  const columns = h("div", { class: "columns" }, list, one);

  function drawList(answer) {
    const { conversations: found, more } = (talks = answer);
    patch(list,
      found.length
        ? h("ul", null, found.map(row))
        : empty("No conversations yet", "With the hooks set up, you see here what a coding agent was told, and what was kept of each turn.",
          command("ebbtide setup claude-code", ["store"])),
      more && listed < MOST_LISTED && h("div", { class: "pager" }, button("Show more", () => ((listed = Math.min(listed * 2, MOST_LISTED)), loadList()))));
  }

  const close = () => h("a", { class: "close", href: href({ conversation: null }), "data-key": "close" }, "Close");
  const earlier = () => ((steps = Math.min(steps * 3, MOST_STEPS)), loadOne());

  function drawOne(talk) {
    patch(one,
      h("header", null,
        h("div", { class: "meta" }, h("code", null, talk.name ?? talk.id), close()),
        h("h2", { class: "memory-text" }, title(talk)),
        h("div", { class: "meta" }, facts(talk))),
      h("div", { class: "part" },
        talk.omitted_steps > 0 && h("div", { class: "pager" }, button(`Show earlier steps (${talk.omitted_steps})`, earlier, { disabled: steps >= MOST_STEPS })),
        h("ol", { class: "steps" }, talk.steps.map(step))));
  }

  const loadList = loader(list, "conversations", () => ({ scope: place.scope, limit: listed }), drawList, failure(list));
  const loadOne = loader(one, "conversation", () => place.conversation && { id: place.conversation, limit: steps }, drawOne,
    (error) => patch(one, h("header", null, h("div", { class: "meta" }, close())), empty("Cannot show this conversation", capital(error.message))));

  function refresh() {
    one.hidden = !place.conversation;
    columns.classList.toggle("open", !one.hidden);
    if (talks) drawList(talks);
    if (place.conversation !== before) (one.hidden ? list.querySelector(`[data-key="${CSS.escape(before)}"]`) : one)?.focus();
    before = place.conversation;
    loadList();
    loadOne();
  }

  one.addEventListener("keydown", (event) => event.key === "Escape" && one.querySelector(".close").click());
  const node = h("div", { class: "view" }, heading("Conversations", "What the hooks captured, and why the agent knew what it knew."), columns);
  return { node, refresh, moved: refresh };
}
