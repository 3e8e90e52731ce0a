// One memory in full: its text and numbers, its energy, its links and its history.

import { change, undo } from "./actions.js";
import { loader, session } from "./api.js";
import { chain } from "./chain.js";
import { fill, h, patch } from "./dom.js";
import { edit } from "./editor.js";
import { energy } from "./energy.js";
import { offerErase } from "./erase.js";
import { graph } from "./graph.js";
import { life } from "./history.js";
import { action, badge, button, empty, marks, memoryText, quote, scopeChip, tags } from "./parts.js";
import { conversationHref, href, memoryHref, place } from "./place.js";
import { count, moment, number, sentence } from "./words.js";

const section = (title, ...content) => h("section", { class: "part", "data-key": title }, h("h3", null, title), content);
const pairs = (className, values) =>
  h("dl", { class: className }, Object.entries(values).map(([name, value]) =>
    value ? h("div", null, h("dt", null, name), h("dd", null, h("bdi", null, value))) : null));

// Every button keeps its place whatever the memory's status, so a second click never lands on the opposite of the first.
function actions({ memory, history, version }) {
  if (place.position) return h("p", { class: "quiet aside" }, "This is the past. Go back to now to change anything.");
  if (memory.status === "erased" || session.read_only) return null;
  const { id, pinned, status } = memory;
  const [undoable, editable] = [{ undoable: true }, (key) => ({ "data-key": key, disabled: status !== "current" })];
  const hiding = status === "forgotten" && history.findLast((event) => ["forgotten", "undone"].includes(event.kind) && event.undoable);
  const pin = () => change("update", { id, version, pinned: !pinned }, pinned ? "Unpinned." : "Pinned: it is never archived, and leads every brief.", undoable);
  const forget = () => change("forget", { id, version }, "Forgotten: hidden from recall and lists.", undoable);
  return [
    h("div", { class: "buttons", "data-key": "actions" },
      button("Edit…", () => edit({ memory, version }), editable("edit")),
      action(pinned ? "Unpin" : "Pin", pin, { class: "pin", ...editable("pin") }),
      button("Set expiry…", () => edit({ memory, version }, "expires"), editable("expiry")),
      action("Forget", forget, { "data-key": "forget", disabled: status === "forgotten" || status === "merged" }),
      session.allow_erase && button("Erase…", () => offerErase(id), { class: "danger", "data-key": "erase" })),
    hiding && h("p", { class: "notice finding", "data-key": "hidden" }, "Forgotten: hidden from recall and lists.",
      action("Bring back", () => undo(hiding.position, "Brought back."), { class: "small", "data-key": "back" })),
  ];
}

const line = (own) => (memory) =>
  memory.id === own.id ? h("p", { class: "quote own" }, memoryText(memory)) : quote(memory, `line-${memory.id}`);

export function detail() {
  const node = h("article", { class: "panel detail", "aria-label": "Memory", tabindex: -1 });
  const curve = energy();
  const close = () => h("a", { class: "close", href: href({ id: null }), "data-key": "close" }, "Close");
  const relation = (words, id) => id && h("p", { class: "notice" }, words, h("a", { class: "id", href: memoryHref(id) }, id), ".");
  const wanted = () => place.id && { id: place.id, position: place.position, itself: true };
  let drawn = null;

  // Until another memory has arrived, the buttons of the last one must not pass for its own.
  function guard() {
    for (const part of node.children) part.inert = drawn !== JSON.stringify(wanted());
  }

  function show(answer) {
    const { memory } = answer;
    drawn = JSON.stringify(wanted());
    patch(node,
      h("header", { "data-key": memory.id },
        h("div", { class: "meta" }, badge(memory), h("code", null, memory.id), close()),
        h("h2", memory.text.length > 280 ? { class: "memory-text long", tabindex: 0 } : { class: "memory-text" }, memoryText(memory)),
        actions(answer),
        h("div", { class: "meta", "data-key": "labels" }, memory.pinned && h("span", { class: "note" }, "Pinned"), marks(memory, answer.as_of),
          scopeChip(memory.scope), tags(memory.tags)),
        relation("Merged into ", answer.merged_into),
        relation("Superseded by ", memory.superseded_by),
        relation("Outdated by ", memory.outdated_by),
        memory.conflicts.map((id) => relation("Contradicted by ", id)),
        pairs("figures", {
          Energy: memory.energy.toFixed(2),
          Uses: number(memory.uses),
          Importance: memory.importance.toFixed(2),
          Strength: memory.strength.toFixed(2),
        })),
      answer.chain.length > 0 && section("How this fact changed", chain(answer)),
      answer.section.length > 0 && section("In its note", answer.section.map(line(memory))),
      answer.curve && section("Energy", curve(answer)),
      section("Links", graph(answer)),
      section("History", life(answer)),
      section("Details", pairs("facts", {
        "Its own time": moment(memory.at),
        "Last used": moment(memory.last_used),
        Recalled: count(memory.accesses, "time"),
        Context: memory.context,
        Entities: memory.entities.join(", "),
        Author: memory.author,
        Source: memory.source,
        Conversation: answer.conversation ? h("a", { href: conversationHref(answer.conversation) }, memory.conversation) : memory.conversation,
        Key: memory.key,
        Metadata: Object.keys(memory.metadata).length > 0 && JSON.stringify(memory.metadata, null, 2),
      }),
      !session.allow_erase && !session.read_only &&
        h("p", { class: "quiet aside" }, "To erase here, start the server with ", h("code", null, "--allow-erase"), ".")));
  }

  function fail(error) {
    drawn = JSON.stringify(wanted());
    const later = error.status === 404 && place.position;
    fill(node, h("header", null, h("div", { class: "meta" }, close())),
      later ? empty("Not saved yet", "The store did not hold this memory at this position.") : empty("Cannot show this memory", sentence(error.message)));
  }

  const load = loader(node, "memory", wanted, show, fail);
  return { node, refresh: () => (guard(), load()) };
}
