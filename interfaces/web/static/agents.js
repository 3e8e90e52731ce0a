// The ledger: how far each agent can be trusted, and the debates that show it.

import { loader, recalled, retain } from "./api.js";
import { course } from "./course.js";
import { h, keep, patch } from "./dom.js";
import { button, empty, failure, heading, meter, scopeName } from "./parts.js";
import { place } from "./place.js";
import { capital, count, date, number, percent } from "./words.js";

const [PAGE, MOST] = [20, 1000];
const COLUMNS = ["Agent", "Elo", "Accuracy", "Calibration", "Verified", "Vote weight"];

const share = (value) => (value === null ? "–" : h("span", { class: "reason" }, meter(value), percent(value)));
const listed = (title, items) =>
  items.length > 0 && [h("h3", null, title), h("ul", { class: "points" }, items.map((item) => h("li", null, h("bdi", null, item))))];

function ratings(agents, chosen, choose) {
  const row = (agent) =>
    h("tr", null,
      h("th", { scope: "row" }, h("span", { class: "meta" },
        button(h("bdi", null, agent.agent_id), () => choose({ agent: agent.agent_id, scope: agent.scope }),
          { class: "agent plain", "aria-pressed": String(agent === chosen), title: "See how this rating moved" }),
        scopeName(agent.scope))),
      [number(Math.round(agent.elo)), share(agent.accuracy), share(agent.calibration), number(agent.verified), `×${agent.multiplier.toFixed(2)}`]
        .map((cell) => h("td", null, cell)));
  return h("div", { class: "panel ratings", tabindex: 0, role: "region", "aria-label": "Ratings", "data-key": "ratings" },
    h("table", null,
      h("thead", null, h("tr", null, COLUMNS.map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", null, agents.map(row))));
}

function transcript({ debate, rounds, tally }) {
  const argument = (said) =>
    h("div", { class: "side" },
      h("p", { class: "meta" },
        h("bdi", { class: "agent" }, said.agent_id),
        said.role && h("bdi", null, said.role),
        said.position && h("bdi", { class: "note" }, said.position),
        h("span", null, `${percent(said.confidence)} confident`)),
      h("p", { class: "memory-text", dir: "auto" }, said.content));
  const vote = (each) =>
    h("p", { class: "meta" }, share(each.share), h("bdi", { class: "agent" }, each.position), h("bdi", null, each.agents.join(", ")));
  return [
    rounds.length ? rounds.map((round) => [h("h3", null, `Round ${round.number}`), round.arguments.map(argument)]) : h("p", { class: "quiet" }, "No arguments."),
    tally.votes.length > 0 && [h("h3", null, "Votes, by today's weights"), tally.votes.map(vote)],
    listed("Reasoning", debate.reasoning_trace),
    listed("Points of conflict", debate.conflict_points),
    listed("Rejected", debate.rejected_alternatives),
    listed("Outcome", [debate.right_position && `The right position: ${debate.right_position}`, debate.outcome_note].filter(Boolean)),
  ];
}

// A debate keeps its element from one drawing to the next, so that it stays open.
function foldout(id) {
  const head = h("summary");
  const body = h("div", { class: "part transcript" });
  const node = keep(h("details", { class: "panel debate", ontoggle: () => load() }, head, body));
  const load = loader(body, "debate", () => (node.open ? { id } : null), (answer) => patch(body, transcript(answer)), failure(body));
  return (debate, lead) => {
    const judged = debate.outcome_correct !== null;
    const [kind, label] = !judged ? [debate.status, capital(debate.status)] : debate.outcome_correct ? ["right", "Decision proved right"] : ["wrong", "Decision proved wrong"];
    patch(head,
      lead,
      h("span", { class: "meta" },
        h("span", { class: "kind", "data-kind": kind }, label),
        h("time", { datetime: debate.created_at }, date(debate.created_at)),
        h("span", null, count(debate.arguments, "argument")),
        scopeName(debate.scope)),
      h("bdi", { class: "memory-text" }, debate.problem),
      debate.final_decision && h("span", null,
        h("span", { class: "quiet" }, `Decided with ${percent(debate.confidence)} confidence: `), h("bdi", null, debate.final_decision)));
    load();
    return node;
  };
}

export function agents() {
  let limit = PAGE;
  let foldouts = new Map();
  let wanted = recalled("agent", null);
  let ledger;
  const list = h("div", { class: "queue" });
  const moves = course(foldout);

  function choose(agent) {
    retain("agent", (wanted = agent));
    draw(ledger);
  }

  function showMore() {
    limit = Math.min(limit * 2, MOST);
    refresh();
  }

  function draw(answer) {
    const { agents: rated, omitted_agents, debates, more } = (ledger = answer);
    const chosen = rated.find((each) => each.agent_id === wanted?.agent && each.scope === wanted.scope) ?? rated[0];
    if (chosen) wanted ??= { agent: chosen.agent_id, scope: chosen.scope };
    foldouts = new Map(debates.map(({ id }) => [id, foldouts.get(id) ?? foldout(id)]));
    patch(list,
      rated.length > 0 && [h("h2", { class: "day" }, "Ratings"), ratings(rated, chosen, choose)],
      omitted_agents > 0 && h("p", { class: "quiet" }, `And ${count(omitted_agents, "agent")} with lower ratings.`),
      chosen && moves(chosen),
      debates.length > 0
        ? [h("h2", { class: "day" }, "Debates"), debates.map((debate) => foldouts.get(debate.id)(debate))]
        : h("div", { class: "panel" },
          empty("No debates yet", "When agents record their arguments and the outcomes are verified, their ratings appear here.",
            'memory.decisions.open("Which queue should we use?")')),
      more && limit < MOST && h("div", { class: "pager" }, button("Show more", showMore, { "data-key": "more" })));
  }

  const refresh = loader(list, "ledger", () => ({ scope: place.scope, limit }), draw, failure(list));
  const node = h("div", { class: "view narrow" }, heading("Agents", "Who argued what, and who proved right."), list);
  return { node, refresh, moved: refresh };
}
