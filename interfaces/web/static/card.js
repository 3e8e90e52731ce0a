// One review: the question, its sides, and the verdicts that it takes. An answered card keeps its size.

import { session } from "./api.js";
import { h } from "./dom.js";
import { action, badge, origin, scopeName } from "./parts.js";
import { memoryHref } from "./place.js";
import { capital, moment, second } from "./words.js";

// For each verdict: its button, what is said once it is given, and its key.
const DISMISS = ["Dismiss", "Dismissed.", "d"];
const ON_A_PAIR = {
  keep_older: ["The older is right", "The older one has replaced the newer.", "o"],
  supersede: ["The newer is right", "The newer one has replaced the older.", "n"],
  accept: ["Mark older as outdated", "Marked as outdated. Recall still shows it.", "a"],
  merge: ["Merge", "Merged into one memory.", "m"],
  keep: ["Keep both", "Kept both.", "b"],
  dismiss: DISMISS,
};
const ON_A_PROPOSAL = { accept: ["Accept", "Accepted.", "a"], keep: ["Leave as it is", "Left as it is.", "b"], dismiss: DISMISS };
const ON_FADING = { keep: ["Keep it fresh", "Kept, which counts as a use.", "b"], dismiss: ["Let it fade", "Left to fade.", "d"] };
const SIDES = ["keep_older", "supersede"];

export function verdicts(review) {
  const known = review.kind === "fading" ? ON_FADING : review.verdicts.includes("supersede") ? ON_A_PAIR : ON_A_PROPOSAL;
  return Object.entries(known).filter(([name]) => review.verdicts.includes(name)).map(([name, [label, done, key]]) => ({ name, label, done, key }));
}

function question(review) {
  if (review.kind === "conflict") return "These contradict each other. Which is right?";
  return review.actor === "revise" ? "The newer one may make the older untrue. Which is right?" : review.question;
}

// A memory that was said again or reworded is as new as that, so that is the date to show.
const dated = (memory) => memory.repeated ?? memory.at;

function side(review, memory, n, verdict) {
  const times = review.memories.map(dated);
  const paired = times.length > 1;
  const format = paired && moment(times[0]) === moment(times[1]) ? second : moment;
  return h("div", { class: "side" },
    h("p", { class: "meta" },
      paired && h("strong", null, n ? "Newer" : "Older"),
      h("time", { datetime: dated(memory) }, format(dated(memory))),
      paired && n > 0 && second(times[0]) === second(times[1]) && h("span", null, "saved second"),
      badge(memory)),
    h("p", { class: "memory-text", dir: "auto", tabindex: memory.text.length > 280 && 0 }, memory.marked.map(([text, differs]) => (differs ? h("mark", null, text) : text))),
    h("p", { class: "meta" }, origin(memory), dated(memory) !== memory.at && h("span", null, `first said ${moment(memory.at)}`),
      h("a", { href: memoryHref(memory.id), "data-key": `${review.id}-${memory.id}` }, "Open")),
    verdict);
}

// `on` has what the card can ask for: answer(verdict), undo() and choose(whether).
export function card({ review, waiting, outcome }, chosen, on) {
  const offered = session.read_only ? [] : verdicts(review);
  const control = (verdict) =>
    verdict && action(verdict.label, () => on.answer(verdict), { class: !waiting && "away", "aria-keyshortcuts": verdict.key, "data-key": `${review.id}-${verdict.name}` });
  const [own, others] = [SIDES.map((name) => offered.find((each) => each.name === name)), offered.filter((each) => !SIDES.includes(each.name))];
  const name = `${capital(review.kind)} ${review.id}`;
  return h("article", { class: `panel card ${waiting ? "review" : "settled"}${chosen ? " chosen" : ""}`, tabindex: -1, "data-key": review.id, "aria-label": name },
    h("header", null,
      h("label", { class: "check" },
        !session.read_only && h("input", { type: "checkbox", checked: chosen, disabled: !waiting, "aria-label": `Select ${name}`, onchange: (event) => on.choose(event.target.checked) }),
        h("span", { class: "kind", "data-kind": review.kind }, capital(review.kind))),
      h("span", { class: "meta" }, scopeName(review.scope)),
      !session.read_only && action("Undo", on.undo, { class: outcome?.position ? "small" : "small away", "data-key": `${review.id}-undo` })),
    h("div", null, h("h2", null, question(review)), h("p", { class: "quiet why-asked" }, `Asked because ${review.why}`)),
    h("div", { class: "sides" }, review.memories.map((memory, n) => side(review, memory, n, control(own[n])))),
    h("div", { class: "verdicts" },
      h("div", { class: "buttons" }, others.map(control)),
      h("p", { class: "outcome" }, !waiting && (outcome?.done ?? "This no longer waits for a verdict."))));
}
