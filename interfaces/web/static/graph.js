// A memory's links as a small graph: the memory on the left, and an edge to each neighbour.

import { h, svg } from "./dom.js";
import { memoryText } from "./parts.js";
import { memoryHref } from "./place.js";
import { count } from "./words.js";

const ROW = 48; // as .neighbour in charts.css
const [WIDTH, HUB, NODE] = [104, 16, 94];
const KNOWN = ["related", "contradicts", "consolidated_from", "outdates", "restated_by"];

const kind = (link) => (KNOWN.includes(link.type) ? link.type : "custom");
const directed = (link) => link.type !== "related" && link.type !== "contradicts";
const shade = (memory) => (memory.status === "current" ? memory.tier : memory.status);

function edge(link, y, middle) {
  const outgoing = link.target === link.other.id;
  const head = outgoing ? `M${NODE - 15} ${y - 4}l7 4-7 4z` : `M${NODE - 11} ${y - 4}l-7 4 7 4z`;
  return svg("g", { class: `edge ${kind(link)}` },
    svg("path", { d: `M${HUB} ${middle}C${HUB + 40} ${middle} ${NODE - 56} ${y} ${NODE - 14} ${y}H${NODE}`, "stroke-width": 1 + 1.5 * link.strength }),
    directed(link) && svg("path", { class: "head", d: head }),
    svg("circle", { class: `node ${shade(link.other)}`, cx: NODE, cy: y, r: 6.5 }));
}

function neighbour(link) {
  const type = KNOWN.includes(link.type) ? link.type.replace("_", " ") : link.type;
  const words = !directed(link) ? type : link.target === link.other.id ? `this → ${type}` : `${type} → this`;
  return h("li", null,
    h("a", { class: "neighbour", href: memoryHref(link.other.id), "data-key": `link-${link.position}-${link.other.id}` },
      h("span", { class: `link-type ${kind(link)}` }, h("bdi", null, words), ` · ${link.type === "outdates" && link.automatic ? "confidence" : "strength"} ${link.strength.toFixed(2)}`,
        link.other.status !== "current" && ` · ${link.other.status}`),
      h("span", null, memoryText(link.other))));
}

export function graph({ memory, links, omitted_links }) {
  if (!links.length) return h("p", { class: "quiet" }, "No links. Memories are linked when they share entities, tags or meaning.");
  const height = links.length * ROW;
  return [
    h("div", { class: "graph" },
      svg("svg", { width: WIDTH, height, "aria-hidden": "true" },
        links.map((link, n) => edge(link, (n + 0.5) * ROW, height / 2)),
        svg("circle", { class: "halo", cx: HUB, cy: height / 2, r: 15 }),
        svg("circle", { class: `node ${shade(memory)}`, cx: HUB, cy: height / 2, r: 10 })),
      h("ul", null, links.map(neighbour))),
    omitted_links > 0 && h("p", { class: "quiet aside" }, `And ${count(omitted_links, "weaker link")}.`),
  ];
}
