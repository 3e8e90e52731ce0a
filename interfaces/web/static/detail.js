// One memory in full: its text and numbers, its energy, its links and its history.

import { change, undo } from "./actions.js";
import { loader, session } from "./api.js";
import { fill, h } from "./dom.js";
import { energy } from "./energy.js";
import { offerErase } from "./erase.js";
import { graph } from "./graph.js";
import { life } from "./history.js";
import { badge, button, empty, marks, memoryText, tags } from "./parts.js";
import { href, memoryHref, place } from "./place.js";
import { count, moment, number, percent, sentence } from "./words.js";

const section = (title, ...content) => h("section", { class: "part" }, h("h3", null, title), content);
const pairs = (className, values) =>
  h("dl", { class: className }, Object.entries(values).map(([name, value]) =>
    value ? h("div", null, h("dt", null, name), h("dd", null, h("bdi", null, value))) : null));

function actions({ memory, history }) {
  if (place.position) return h("p", { class: "quiet aside" }, "This is the past. Go back to now to change anything.");
  if (memory.status === "erased" || session.read_only) return null;
  const forgetting = history.findLast((event) => event.kind === "forgotten" && event.undoable);
  const forget = () => change("forget", { id: memory.id }, "Forgotten: hidden from recall and lists.", { undoable: true });
  return h("div", { class: "buttons" },
    memory.status !== "forgotten" && button("Forget", forget, { "data-key": "forget" }),
    memory.status === "forgotten" && forgetting && button("Bring back", () => undo(forgetting.position), { "data-key": "forget" }),
    session.allow_erase
      ? button("Erase…", () => offerErase(memory.id), { class: "danger", "data-key": "erase" })
      : h("span", { class: "quiet aside" }, "To erase here, start the server with ", h("code", null, "--allow-erase"), "."));
}

function outdating({ memory, finding }) {
  return finding && h("p", { class: "notice finding" },
    h("span", null, "Outdated by ", h("a", { class: "id", href: memoryHref(memory.outdated_by) }, memory.outdated_by),
      `, ${percent(finding.strength)} confident.`),
    !place.position && !session.read_only && button("Undo", () => undo(finding.position), { class: "small", "data-key": "not-outdated" }));
}

export function detail() {
  const node = h("article", { class: "panel detail", "aria-label": "Memory", tabindex: -1 });
  const curve = energy();
  const close = () => h("a", { class: "close", href: href({ id: null }), "data-key": "close" }, "Close");
  const relation = (words, id) => h("p", { class: "notice" }, words, h("a", { class: "id", href: memoryHref(id) }, id), ".");

  function show(answer) {
    const { memory } = answer;
    fill(node,
      h("header", null,
        h("div", { class: "meta" }, badge(memory), memory.pinned && h("span", { class: "note" }, "Pinned"), marks(memory, answer.as_of),
          h("code", null, memory.id), close()),
        h("h2", { class: memory.text.length > 280 ? "memory-text long" : "memory-text" }, memoryText(memory)),
        h("div", { class: "meta" }, h("bdi", { class: "scope", title: "Scope" }, memory.scope), tags(memory.tags)),
        memory.id !== place.id && h("p", { class: "notice" }, `${place.id} was merged into this memory.`),
        memory.superseded_by && relation("Superseded by ", memory.superseded_by),
        outdating(answer),
        memory.conflicts.map((id) => relation("Contradicted by ", id)),
        pairs("figures", {
          Energy: memory.energy.toFixed(2),
          Uses: number(memory.uses),
          Importance: memory.importance.toFixed(2),
          Strength: memory.strength.toFixed(2),
        }),
        actions(answer)),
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
        Conversation: memory.conversation,
        Key: memory.key,
        Metadata: Object.keys(memory.metadata).length > 0 && JSON.stringify(memory.metadata, null, 2),
      })));
  }

  function fail(error) {
    const later = error.status === 404 && place.position;
    fill(node, h("header", null, h("div", { class: "meta" }, close())),
      later ? empty("Not saved yet", "The store did not hold this memory at this position.") : empty("Cannot show this memory", sentence(error.message)));
  }

  const refresh = loader(node, "memory", () => place.id && { id: place.id, position: place.position }, show, fail);
  return { node, refresh };
}
