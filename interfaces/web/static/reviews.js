// The review queue: what the actors were not sure enough to decide alone.

import { change } from "./actions.js";
import { loader, session } from "./api.js";
import { fill, h } from "./dom.js";
import { badge, button, choices, empty, failure, heading, scopeName } from "./parts.js";
import { memoryHref, place } from "./place.js";
import { capital, date } from "./words.js";

const KINDS = { "": "All", conflict: "Conflicts", duplicate: "Duplicates", proposal: "Proposals", fading: "Fading" };
const ORDER = ["accept", "merge", "supersede", "keep_older", "keep", "dismiss"];
const LIKELIEST = { conflict: "supersede", duplicate: "merge", proposal: "accept", fading: "keep" };

// For each verdict: its button, and what is said once it is given.
const DISMISS = ["Dismiss", "Dismissed."];
const ON_A_PAIR = {
  merge: ["Merge", "Merged into one memory."],
  supersede: ["Newer replaces older", "The newer one has replaced the older."],
  keep_older: ["Older replaces newer", "The older one has replaced the newer."],
  keep: ["Keep both", "Kept both."],
  dismiss: DISMISS,
};
const VERDICTS = {
  conflict: ON_A_PAIR,
  duplicate: ON_A_PAIR,
  proposal: { ...ON_A_PAIR, accept: ["Accept", "Accepted."], keep: ["Leave as it is", "Left as it is."] },
  fading: { keep: ["Keep it fresh", "Kept, which counts as a use."], dismiss: ["Let it fade", "Left to fade."] },
};
const ON_A_CHANGE = { ...ON_A_PAIR, accept: ["Mark older as outdated", "Marked as outdated. Recall still shows it."] };

function side(review, memory, n) {
  return h("div", { class: n ? "side newer" : "side" },
    h("p", { class: "meta" },
      review.memories.length > 1 && h("strong", null, n ? "Newer" : "Older"),
      h("time", { datetime: memory.at }, date(memory.at)),
      badge(memory),
      review.kind === "fading" && h("span", null, `energy ${memory.energy.toFixed(2)}`),
      h("a", { href: memoryHref(memory.id), "data-key": `${review.id}-${memory.id}` }, "Open")),
    h("p", { class: "memory-text", dir: "auto" }, memory.marked.map(([text, differs]) => (differs ? h("mark", null, text) : text))));
}

function card(review, n) {
  const likeliest = (verdict) => verdict === LIKELIEST[review.kind];
  const verdicts = review.verdicts.toSorted((a, b) => likeliest(b) - likeliest(a) || ORDER.indexOf(a) - ORDER.indexOf(b)).map((verdict) => {
    const [label, done] = (review.actor === "revise" ? ON_A_CHANGE : VERDICTS[review.kind])[verdict];
    // The second click of a double click would land on the review that moves up.
    const answer = (event) => event.detail > 1 || change("resolve", { review: review.id, verdict }, done, { undoable: true });
    return button(label, answer, { class: likeliest(verdict) && review.kind !== "fading" && "solid", "data-key": `${review.id}-${verdict}` });
  });
  return h("article", { class: "panel review", tabindex: -1, "data-key": `review-${n}`, "aria-label": `${capital(review.kind)} ${review.id}` },
    h("header", null,
      h("span", { class: "kind", "data-kind": review.kind }, capital(review.kind)),
      h("h2", null, review.question),
      h("span", { class: "meta" }, scopeName(review.scope))),
    h("div", { class: "sides" }, review.memories.map((memory, index) => side(review, memory, index))),
    !session.read_only && h("div", { class: "buttons" }, verdicts));
}

export function reviews() {
  let kind = "";
  const list = h("div", { class: "queue" });

  function draw({ reviews: waiting, more }) {
    const cards = () => [...list.querySelectorAll(".review")];
    const focused = cards().findIndex((each) => each.contains(document.activeElement));
    fill(list,
      waiting.map(card),
      more && h("p", { class: "quiet pager" }, "More are waiting. They move up as you answer these."),
      !waiting.length && h("div", { class: "panel" },
        empty("Nothing to review", "Contradictions, doubtful changes, likely duplicates and fading memories wait here for your verdict.")));
    if (document.activeElement === list) cards()[Math.min(focused, waiting.length - 1)]?.focus({ preventScroll: true });
  }

  const refresh = loader(list, "reviews", () => ({ scope: place.scope, kind }), draw, failure(list));
  const filter = choices("Kind", KINDS, (value) => {
    kind = value;
    refresh();
  });
  const node = h("div", { class: "view narrow" }, heading("Reviews", "What the actors would not decide alone.", filter), list);
  return { node, refresh, moved: refresh };
}
