// Small pieces that several views share.

import { fill, h, svg } from "./dom.js";
import { memoryHref, place } from "./place.js";
import { TIERS, capital, moment, scopeLabel, sentence } from "./words.js";

export function badge(memory) {
  const current = memory.status === "current";
  const name = current ? memory.tier : memory.status;
  return h("span", { class: `badge ${name}` }, current ? TIERS[name] : capital(name));
}

// `now` is the time that is being looked at. A hit that was found by words had not expired.
export function marks(memory, now) {
  const over = (!memory.why || memory.why.id) && new Date(memory.expires) <= new Date(now ?? Date.now());
  return [
    memory.outdated_by && h("span", { class: "note warning" }, "Outdated"),
    memory.expires && h("span", { class: over ? "note warning" : "note" }, `${over ? "Expired" : "Expires"} ${moment(memory.expires)}`),
  ];
}

// Text in a block of its own, which is aligned and cut off as its script runs.
export const ownLines = (text) => h("bdi", { class: "own-lines" }, text);

export const memoryText = (memory) =>
  memory.status === "erased" ? h("i", { class: "quiet" }, "Erased for good") : ownLines(memory.passage ?? memory.text);

export const scopeChip = (scope) => h("bdi", { class: "scope", title: `Scope: ${scope}` }, scopeLabel(scope));

export const scopeName = (scope) => !place.scope && scope != null && scopeChip(scope);

export const tags = (names) => names.map((name) => h("bdi", { class: "tag" }, name));

export const quote = (memory, key) =>
  h("a", { class: "quote", href: memoryHref(memory.id), "data-key": key }, memoryText(memory));

export const meter = (share, className = "") =>
  svg("svg", { class: `meter ${className}`, "aria-hidden": "true" },
    svg("rect", { class: "track", width: "100%", height: "100%" }),
    svg("rect", { class: "level", width: `${Math.max(0, Math.min(share, 1)) * 100}%`, height: "100%" }));

export const button = (label, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, label);

// A button that changes the store. The second click of a double click is not a second decision.
export const action = (label, act, attributes) => button(label, (event) => event.detail > 1 || act(), attributes);

export const field = (label, control) => h("label", { class: "field" }, h("span", null, label), control);

// Where a memory came from.
export const origin = (memory) => [
  Boolean(memory.context) && h("bdi", { class: "context", title: "Context" }, memory.context),
  tags(memory.tags.slice(0, 6)),
  Boolean(memory.author) && h("span", { class: "origin" }, "by ", h("bdi", null, memory.author)),
  Boolean(memory.source) && h("span", { class: "origin", title: memory.source }, "from ", h("bdi", null, memory.source)),
];

export const options = (labels) => Object.entries(labels).map(([value, label]) => h("option", { value }, label));

export function empty(title, advice, command, ...more) {
  return h("div", { class: "empty" },
    svg("svg", { viewBox: "0 0 72 36", "aria-hidden": "true" },
      svg("path", { d: "M4 8q8-7 16 0t16 0 16 0 16 0M12 19q8-7 16 0t16 0 16 0M20 30q8-7 16 0t16 0" })),
    h("h2", null, title),
    h("p", null, advice),
    command && h("pre", null, command),
    more);
}

export const failure = (node) => (error) => fill(node, h("p", { class: "problem", role: "alert" }, sentence(error.message)));

export function choices(label, labels, chosen, onchange) {
  const radios = Object.entries(labels).map(([value, text]) =>
    h("label", null, h("input", { type: "radio", name: label, value, checked: value === chosen, onchange: () => onchange(value) }), text));
  return h("div", { class: "choices", role: "radiogroup", "aria-label": label }, radios);
}

export const heading = (title, about, ...controls) =>
  h("header", { class: "view-head" }, h("div", null, h("h1", null, title), h("p", { class: "quiet" }, about)), controls);

// The log names a verdict as programs do.
const VERDICTS = {
  keep_older: "the older is right",
  supersede: "the newer is right",
  merge: "merge them",
  accept: "accepted",
  dismiss: "dismissed",
  unsure: "not sure",
};
const worded = (text) => text.replace(/(?<=was answered: )\w+/, (name) => VERDICTS[name] ?? name);

// An event's summary, with the ids in it as links. `own` is the memory that is being looked at.
export const summary = (event, own) =>
  worded(event.summary).split(/\b(m[0-9a-f]{11})\b/).map((part, n, parts) => {
    if (n % 2 === 0) return part;
    if (part === own) return n === 1 && !parts[0] ? "This memory" : "this memory";
    return h("a", { class: "id", href: memoryHref(part), "data-key": `${event.position}-${n}` }, part);
  });
