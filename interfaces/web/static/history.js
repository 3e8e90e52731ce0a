// One memory's life in words, oldest event first.

import { undoControl } from "./actions.js";
import { h } from "./dom.js";
import { ownLines, summary } from "./parts.js";
import { conversationHref, place } from "./place.js";
import { count, moment, number } from "./words.js";

const ROUTINE = ["touched", "repeated", "recalled"];

// Routine uses in a row become one line, so that the decisions stand out.
function runs(history) {
  const found = [];
  for (const event of history) {
    const first = found.at(-1)?.[0];
    const same = first?.kind === event.kind && (event.kind === "recalled" || first.summary === event.summary);
    if (same && ROUTINE.includes(event.kind)) found.at(-1).push(event);
    else found.push([event]);
  }
  return found;
}

function told(run, id) {
  if (run.length === 1) return summary(run[0], id);
  if (run[0].kind === "recalled") return `${number(run.length)} recalls returned this memory.`;
  return summary({ ...run[0], summary: `${run[0].summary.slice(0, -1)} (${count(run.length, "time")}).` }, id);
}

function when(run) {
  const [first, last] = [run[0], run.at(-1)];
  if (first === last) return `${moment(first.at)} · ${first.origin} · position ${number(first.position)}`;
  return `${moment(first.at)} to ${moment(last.at)} · positions ${number(first.position)}–${number(last.position)}`;
}

export function life({ memory, history, omitted_events }) {
  const versions = new Set(history.map((event) => event.details.text).filter(Boolean));
  const step = (run, n) => {
    const [event] = run;
    return [
      n === 1 && omitted_events > 0 && h("li", { class: "quiet" }, `${count(omitted_events, "event")} left out here.`),
      h("li", { "data-key": `event-${event.position}`, class: event.undone_at ? "undone" : null },
        h("div", null,
          h("p", { class: "said" }, told(run, memory.id)),
          versions.size > 1 && event.details.text && h("p", { class: "quote" }, ownLines(event.details.text)),
          h("p", { class: "meta" }, when(run),
            event.details.conversation && h("a", { href: conversationHref(event.details.conversation) }, "Open the conversation"))),
        !place.position && memory.status !== "erased" && event.kind !== "remembered" && undoControl(event)),
    ];
  };
  return h("ol", { class: "history" }, runs(history).map(step));
}
