// How one agent's rating moved, with the debate behind each step.

import { loader } from "./api.js";
import { chart, h, keep, patch, path, svg } from "./dom.js";
import { button, failure } from "./parts.js";
import { count, date, number, percent } from "./words.js";

const PAGE = 10;
const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [150, 44, 8, 10, 126];

const outcome = (change) => (change.points > 0 ? "won" : change.points < 0 ? "lost" : "");
const signed = (points) => `${points < 0 ? "−" : points > 0 ? "+" : "±"}${Math.abs(points).toFixed(1)}`;
const elo = (value) => number(Math.round(value));

function plot(changes, width) {
  const levels = [changes[0].elo - changes[0].points, ...changes.map((change) => change.elo)];
  const [low, high] = [levels.reduce((a, b) => Math.min(a, b)), levels.reduce((a, b) => Math.max(a, b))];
  const x = (n) => LEFT + (n / changes.length) * (width - LEFT - RIGHT);
  const y = (level) => BOTTOM - (high > low ? (level - low) / (high - low) : 0.5) * (BOTTOM - TOP);
  return svg("svg", { width, height: HEIGHT, role: "img", "aria-label": `From ${elo(levels[0])} to ${elo(levels.at(-1))} in ${count(changes.length, "debate")}` },
    [...new Set([low, high])].map((level) => [
      svg("path", { class: "grid", d: `M${LEFT} ${y(level)}H${width - RIGHT}` }),
      svg("text", { x: LEFT - 8, y: y(level) + 4, "text-anchor": "end" }, elo(level)),
    ]),
    svg("path", { class: "curve", d: path(levels.map((level, n) => [x(n), y(level)])) }),
    changes.length < width / 10 && changes.map((change, n) =>
      svg("circle", { class: `use ${outcome(change)}`, cx: x(n + 1), cy: y(change.elo), r: 4 }, svg("title", null, `${date(change.at)}: ${signed(change.points)}`))),
    svg("text", { x: LEFT, y: HEIGHT - 3 }, "At first"),
    svg("text", { x: width - RIGHT, y: HEIGHT - 3, "text-anchor": "end" }, date(changes.at(-1).at)));
}

const lead = (change) =>
  h("span", { class: "moved" },
    h("strong", { class: outcome(change) }, `${signed(change.points)} to ${elo(change.elo)}`),
    change.right ? "Right" : "Wrong",
    change.position && [" to back “", h("bdi", null, change.position), "”"],
    `, ${percent(change.confidence)} confident`,
    change.opponents.length > 0 ? [", against ", h("bdi", null, change.opponents.join(", "))] : !change.points && ", with nobody on the other side",
    ".");

// `foldout` makes the element for one debate. The result draws an agent's course.
export function course(foldout) {
  let [agent, changes, limit, foldouts] = [null, [], PAGE, new Map()];
  const node = keep(h("section", { class: "course", "aria-label": "How the rating moved" }));
  const line = chart("course-plot", (width) => changes.length > 0 && plot(changes, width));

  function draw() {
    const shown = changes.slice(-limit).reverse();
    foldouts = new Map(shown.map(({ debate: { id } }) => [id, foldouts.get(id) ?? foldout(id)]));
    patch(node,
      h("h2", { class: "day" }, "How the rating of ", h("bdi", null, agent.agent_id), " moved"),
      h("div", { class: "panel" }, changes.length ? line.node : h("p", { class: "quiet" }, "It has not moved: none of this agent's debates is verified yet.")),
      shown.map((change) => foldouts.get(change.debate.id)(change.debate, lead(change))),
      changes.length > limit && h("div", { class: "pager" }, button("Show earlier steps", () => ((limit *= 3), draw()))));
    line.redraw();
  }

  const load = loader(node, "rating", () => ({ agent: agent.agent_id, scope: agent.scope }), (answer) => ((changes = answer.changes), draw()), failure(node));
  return (chosen) => {
    agent = chosen;
    load();
    return node;
  };
}
