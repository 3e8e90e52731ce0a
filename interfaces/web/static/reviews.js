// The review queue. Nothing in it moves by itself: a card that arrives goes last, and an answered one stays in its place.

import { complain, send, toast } from "./actions.js";
import { loader, recalled, retain, session } from "./api.js";
import { card, verdicts } from "./card.js";
import { h, patch } from "./dom.js";
import { action, button, choices, empty, failure, heading } from "./parts.js";
import { place } from "./place.js";
import { count, number, sentence } from "./words.js";

const PAGE = 100;
const MOST_CARDS = 500;
const KINDS = { "": "All", conflict: "Conflicts", duplicate: "Duplicates", proposal: "Proposals", fading: "Fading" };
const KEYS = { "j k": "next, previous", x: "select", o: "older", n: "newer", m: "merge", a: "accept", b: "keep", d: "dismiss", u: "undo" };

export function reviews() {
  let kind = recalled("kind", "");
  let total = null;
  let erased = null; // the position of the last erase
  let clearings = 0; // sent along, so that an answer that has not changed is drawn again after one
  const cards = new Map(); // by id, in the order shown
  const chosen = new Set(recalled("chosen", []));
  const answered = []; // the positions of each verdict or batch of verdicts, for the key that undoes

  const list = h("div", { class: "queue" });
  const all = h("input", { type: "checkbox", onchange: () => choose(waiting(), all.checked) });
  const tally = h("p", { class: "tally quiet", role: "status" });
  const bulk = h("select", { "aria-label": "Verdict for the selected reviews", onchange: draw });
  const apply = action("Apply", () => answerChosen((verdict) => verdict.label === bulk.value), { class: "solid" });
  const tidy = button("Clear answered", () => clear((each) => !each.waiting));
  const bar = h("div", { class: "panel bulk", tabindex: -1 }, h("label", { class: "check" }, all, "Select all"), tally, bulk, apply, tidy);

  const waiting = () => [...cards.values()].filter((each) => each.waiting);
  const selection = () => waiting().filter((each) => chosen.has(each.review.id));
  const element = (each) => list.querySelector(`.card[data-key="${each.review.id}"]`);

  function choose(some, whether) {
    for (const { review } of some) chosen[whether ? "add" : "delete"](review.id);
    retain("chosen", [...chosen]);
    draw();
  }

  function clear(unwanted) {
    for (const [id, each] of cards) if (unwanted(each)) cards.delete(id);
    clearings += 1;
    draw();
    refresh();
  }

  function restart() {
    total = null;
    clear(() => true);
  }

  // The reader has been away, perhaps to edit one of these memories.
  function resumed() {
    cards.forEach((each) => (each.stale = true));
    clear(() => false);
  }

  async function undo(positions = []) {
    const index = answered.findIndex((each) => each[0] === positions[0]);
    if (index >= 0) answered.splice(index, 1);
    const result = positions.length > 0 && (await send("undo_many", { positions }).catch(complain));
    if (result?.refused?.length) toast(sentence(result.refused[0].error), { problem: true });
    else if (result) toast(`Undid ${count(positions.length, "verdict")}.`);
  }

  // Takes pairs of a card and its verdict.
  async function answer(given) {
    const pairs = new Map(given.filter(([each]) => each.waiting && !each.sending).map((pair) => [pair[0].review.id, pair]));
    if (!pairs.size) return;
    pairs.forEach(([each]) => (each.sending = true));
    const sent = [...pairs.values()].map(([{ review }, { name }]) => ({ review: review.id, verdict: name, older: review.memories[0].id }));
    const { done = [], refused = [] } = (await send("resolve_many", { verdicts: sent }).catch(complain)) ?? {};
    pairs.forEach(([each]) => (each.sending = false));
    for (const { review, position } of done) {
      const [each, verdict] = pairs.get(review);
      Object.assign(each, { waiting: false, outcome: { done: verdict.done, position } });
    }
    for (const { review } of refused) pairs.get(review)[0].stale = true;
    const positions = done.map((each) => each.position);
    const words = pairs.size > 1 ? `Answered ${count(done.length, "review")}.` : done.length ? [...pairs.values()][0][1].done : "";
    const rest = refused.length ? ` ${pairs.size > 1 ? `${number(refused.length)} could not be: ${refused[0].error}.` : sentence(refused[0].error)}` : "";
    if (done.length) answered.push(positions);
    if (done.length || refused.length) toast((words + rest).trim(), { undo: done.length > 0 && (() => undo(positions)), problem: !done.length });
    choose(done.map(({ review }) => pairs.get(review)[0]), false);
    refresh();
  }

  async function answerChosen(isWanted) {
    const pairs = selection().map((each) => [each, verdicts(each.review).find(isWanted)]).filter(([, verdict]) => verdict);
    await answer(pairs);
    clear((each) => !each.waiting);
  }

  function drawBulk() {
    const [some, labels] = [selection(), new Map()];
    for (const { label } of some.flatMap((each) => verdicts(each.review))) labels.set(label, (labels.get(label) ?? 0) + 1);
    patch(bulk, h("option", { value: "" }, some.length ? "Choose a verdict" : "Select some reviews"),
      [...labels].map(([label, n]) => h("option", { value: label, "data-key": label }, `${label} (${number(n)})`)));
    patch(tally, some.length ? `${number(some.length)} selected` : total !== null && `${number(total)} waiting`);
    all.checked = some.length > 0 && some.length === waiting().length;
    all.indeterminate = some.length > 0 && !all.checked;
    const focused = document.activeElement;
    [all.disabled, bulk.disabled, apply.disabled, tidy.disabled] = [!waiting().length, !some.length, !bulk.value, waiting().length === cards.size];
    if (focused.disabled) bar.focus({ preventScroll: true });
  }

  function draw() {
    const focused = [...cards.values()].find((each) => element(each)?.contains(document.activeElement));
    patch(list,
      [...cards.values()].map((each) => card(each, each.waiting && chosen.has(each.review.id), {
        answer: (verdict) => answer([[each, verdict]]),
        undo: () => undo([each.outcome.position]),
        choose: (whether) => choose([each], whether),
      })),
      total > waiting().length && h("p", { class: "quiet pager" }, "More are waiting. They come as you answer and clear these."),
      total === 0 && h("div", { class: "panel" },
        empty("Nothing to review", "Contradictions, doubtful changes, likely duplicates and fading memories wait here for your verdict.")));
    if (focused && (document.activeElement.matches(".away") || !element(focused).contains(document.activeElement))) element(focused).focus({ preventScroll: true });
    drawBulk();
  }

  function arrive(answer) {
    for (const [id, each] of cards) {
      if (each.review.memories.some((memory) => answer.erased.includes(memory.id))) cards.delete(id);
      if (each.sending || answer.position < each.outcome?.position) continue; // asked before its verdict was given
      each.waiting = answer.waiting.includes(id);
      if (each.waiting) each.outcome = null;
    }
    for (const review of answer.reviews) {
      const known = cards.get(review.id);
      if (known?.stale) Object.assign(known, { review, stale: false });
      if (!known && waiting().length < PAGE && cards.size < MOST_CARDS) cards.set(review.id, { review, waiting: true });
    }
    [total, erased] = [answer.total, answer.last_erase];
    draw();
  }

  function press(event) {
    const typing = event.target.closest("select, dialog") || event.ctrlKey || event.metaKey || event.altKey;
    if (!node.isConnected || typing || (event.repeat && !"jk".includes(event.key))) return;
    const shown = [...cards.values()];
    const at = shown.findIndex((each) => element(each).contains(document.activeElement));
    const next = () => shown.slice(at + 1).find((each) => each.waiting);
    const focus = (each) => each && element(each).focus();
    const isKey = (verdict) => verdict.key === event.key;
    if (event.key === "j") focus(next());
    else if (event.key === "k") focus(shown.slice(0, Math.max(at, 0)).findLast((each) => each.waiting));
    else if (session.read_only) return;
    else if (event.key === "u") undo(answered.at(-1));
    else if (event.key === "x" && shown[at]?.waiting) choose([shown[at]], !chosen.has(shown[at].review.id));
    else if (selection().length > 0) selection().some((each) => verdicts(each.review).some(isKey)) && answerChosen(isKey);
    else if (shown[at]?.waiting && verdicts(shown[at].review).some(isKey)) {
      answer([[shown[at], verdicts(shown[at].review).find(isKey)]]);
      focus(next());
    }
  }
  addEventListener("keydown", press);

  const refresh = loader(list, "reviews", () => ({ scope: place.scope, kind, limit: PAGE, shown: [...cards.keys()].join(" "), erased_after: erased, clearings }), arrive, (error) => {
    cards.clear();
    failure(list)(error);
  });
  const filter = choices("Kind", KINDS, kind, (value) => {
    retain("kind", (kind = value));
    restart();
  });
  const node = h("div", { class: "view narrow" },
    heading("Reviews", "What the actors would not decide alone.", filter),
    !session.read_only && [
      h("p", { class: "keys" }, Object.entries(KEYS).map(([keys, does]) => [h("span", null, keys.split(" ").map((key) => [h("kbd", null, key), " "]), does), " "])),
      bar,
    ],
    list);
  return { node, refresh, moved: restart, opened: restart, resumed };
}
