// One memory's energy over time, against the thresholds that the actors decide by.

import { chart, h, path, svg } from "./dom.js";
import { count, moment, tickFormat } from "./words.js";

const HEIGHT = 190;
const [LEFT, RIGHT, TOP, BOTTOM] = [32, 6, 18, 168];
const DRAWN_USES = 200;

function plot({ curve, policy: { decay, promote }, as_of, curve_ends, merged_into }, width) {
  const samples = curve.samples.map(([at, energy]) => [Date.parse(at), energy]);
  const [start, end, now] = [samples[0][0], samples.at(-1)[0], Date.parse(curve.now)];
  const most = Math.max(1, promote.min_energy, decay.danger_high, ...samples.map(([, energy]) => energy));
  const x = (at) => LEFT + (Math.max(at - start, 0) / (end - start || 1)) * (width - LEFT - RIGHT);
  // The thresholds crowd near zero, and a square root spreads them out.
  const y = (energy) => BOTTOM - Math.sqrt(energy / most) * (BOTTOM - TOP);
  const points = (wanted) => samples.filter(([at]) => wanted(at)).map(([at, energy]) => [x(at), y(energy)]);
  const rule = (name, energy) => svg("path", { class: `rule ${name}`, d: `M${LEFT} ${y(energy)}H${width - RIGHT}` });
  const energyAt = (time) => (samples.findLast(([at]) => at <= time) ?? samples[0])[1];
  const lived = points((at) => at <= Math.max(now, start));
  const marked = as_of ? Math.min(Date.parse(as_of), end) : now;
  const label = tickFormat(end - start);
  const use = (at) =>
    svg("circle", { class: "use", cx: x(Date.parse(at)), cy: y(energyAt(Date.parse(at))), r: 3.5 }, svg("title", null, `Used ${moment(at)}`));
  const about = `Energy from ${label(start)} to ${label(end)}, with ${count(curve.uses.length, "use")}`;
  return svg("svg", { width, height: HEIGHT, role: "img", "aria-label": about },
    svg("rect", { class: "zone", x: LEFT, width: width - LEFT - RIGHT, y: y(decay.danger_high), height: y(decay.danger_low) - y(decay.danger_high) }),
    [0, most < 1.4 ? 0.25 : most < 50 ? 1 : 10, most].map((energy) => svg("text", { x: LEFT - 6, y: y(energy) + 4, "text-anchor": "end" }, String(Number(energy.toPrecision(2))))),
    rule("floor", 0), rule("promote", promote.min_energy), rule("urgent", decay.urgent_below), rule("archive", decay.archive_below),
    svg("path", { class: "under", d: `${path(lived)}V${BOTTOM}H${LEFT}Z` }),
    svg("path", { class: "curve", d: path(lived) }),
    svg("path", { class: "curve ahead", d: path(points((at) => at >= now)) }),
    svg("path", { class: "cursor", d: `M${x(marked)} ${TOP - 4}V${BOTTOM}` }),
    svg("text", { class: "strong", x: x(marked), y: TOP - 9, "text-anchor": curve_ends && x(marked) > width / 2 ? "end" : "middle" }, merged_into ? "merged" : as_of ? "then" : "now"),
    curve.uses.slice(-DRAWN_USES).map(use),
    ["start", "middle", "end"].map((anchor, n) => {
      const at = start + ((end - start) * n) / 2;
      return svg("text", { x: x(at), y: HEIGHT - 5, "text-anchor": anchor }, label(at));
    }));
}

export function energy() {
  let shown;
  const { node, redraw } = chart("energy-plot", (width) => plot(shown, width));
  return (answer) => {
    shown = answer;
    redraw();
    const { decay, promote } = answer.policy;
    const keys = {
      use: "Use",
      ahead: "If not used again",
      promote: `Can be promoted from ${promote.min_energy}`,
      zone: `Fading ${decay.danger_low}–${decay.danger_high}`,
      urgent: `Urgent below ${decay.urgent_below}`,
      archive: `Archived below ${decay.archive_below}`,
    };
    const safe = answer.memory.pinned || answer.memory.tier === "long_term";
    return [
      node,
      h("ul", { class: "legend" }, Object.entries(keys).map(([name, text]) => h("li", { class: name }, text))),
      answer.curve_ends && h("p", { class: "quiet aside" }, "The curve ends where this memory was merged into another."),
      safe && h("p", { class: "quiet aside" }, "Pinned and long-term memories are never archived, however low their energy."),
    ];
  };
}
