// How a fact changed: each wording by date, and between them the links, which can be struck out.

import { undo } from "./actions.js";
import { session } from "./api.js";
import { h } from "./dom.js";
import { action, ownLines, quote } from "./parts.js";
import { memoryHref, place } from "./place.js";
import { capital, moment, percent } from "./words.js";

function link({ how, by, position, confidence }, wording, next) {
  const edited = how === "edited";
  const successor = by === next?.id ? "the next one" : h("a", { class: "id", href: memoryHref(by) }, by);
  const done = edited ? "The edit is undone." : "Struck out: neither replaces the other.";
  return h("p", { class: "meta link" },
    h("span", null, capital(how), !edited && [" by ", successor], confidence !== null && `, ${percent(confidence)} confident`),
    !place.position && !session.read_only &&
      action(edited ? "Undo the edit" : "Strike out", () => undo(position, done), { class: "small", "data-key": `strike-${position}` }));
}

export const chain = ({ chain: wordings, memory }) =>
  h("ol", { class: "chain" }, wordings.map((wording, n) => {
    const own = wording.id === memory.id;
    const holds = !wording.replaced.length && wording.status === "current";
    return h("li", { class: [own && "own", !holds && "replaced"].filter(Boolean).join(" ") },
      h("p", { class: "meta" },
        h("time", { datetime: wording.at }, moment(wording.at)),
        holds && h("span", { class: "note" }, "Holds"),
        wording.status === "forgotten" && h("span", null, "forgotten")),
      own ? h("p", { class: "quote" }, ownLines(wording.text)) : quote(wording, `wording-${n}`),
      wording.replaced.map((each) => link(each, wording, wordings[n + 1])));
  }));
