"""`ebbtide decisions`: the ledger of debates, decisions and ratings."""

from collections.abc import Callable, Sequence
from typing import Any

import click
from msgspec.structs import asdict

from ebbtide.decisions import Debate, Reliability
from ebbtide.interfaces.cli.display import when
from ebbtide.interfaces.cli.opening import open_for_reading, open_store
from ebbtide.interfaces.cli.options import common_options, hand_down, json_option, scope_option, store_option
from ebbtide.interfaces.cli.output import notice, print_json, print_result, print_table, printable

_debate = click.argument("debate")
_any_scope = click.option("--scope", help="Where to look for the debate. Default: anywhere by id, `default` by key.")


@click.group(invoke_without_command=True)
@click.option("--scope", help="Whose debates.")
@common_options
@click.pass_context
def decisions(ctx: click.Context, /, **options: Any) -> None:
    """Debates between agents, their decisions, and whom to trust. Alone, it lists the debates."""
    given = hand_down(decisions, ctx, options)
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_, **given)


def _command(name: str | None = None) -> Callable[[Callable[..., None]], click.Command]:
    return lambda work: json_option(store_option(decisions.command(name)(work)))


def _standing(debate: Debate) -> str:
    return {None: debate.status, True: "proved right", False: "proved wrong"}[debate.outcome_correct]


def _gist(debate: Debate) -> str:
    return debate.problem[:200] + (f" -> {debate.final_decision[:200]}" if debate.final_decision else "")


def _print_debates(debates: Sequence[Debate], as_json: bool) -> None:
    if as_json:
        print_json(debates)
    elif debates:
        rows = [(each.id, when(each.created_at), _standing(each), _gist(each)) for each in debates]
        print_table(("id", "opened", "status", "problem"), rows)
    else:
        click.echo("No debates found.")


def _print_agents(agents: Sequence[Reliability]) -> None:
    def row(agent: Reliability) -> tuple[object, ...]:
        shares = agent.mean_confidence, agent.accuracy, agent.calibration, agent.multiplier
        return f"{agent.elo:.0f}", agent.matches, *("-" if x is None else f"{x:.2f}" for x in shares), agent.agent_id

    print_table(("elo", "matches", "confidence", "accuracy", "calibration", "vote", "agent"), list(map(row, agents)))


@_command("list")
@click.option("--status", type=click.Choice(["open", "decided", "verified"]))
@click.option("--workflow", "workflow_id", help="Only this workflow's.")
@click.option("--limit", default=50, show_default=True, type=click.IntRange(0))
@scope_option
def list_(store: str | None, as_json: bool, **options: Any) -> None:
    """List debates, newest first."""
    with open_for_reading(store) as memory:
        _print_debates(memory.decisions.debates(**options), as_json)


@_command()
@_debate
@_any_scope
def show(debate: str, scope: str | None, store: str | None, as_json: bool) -> None:
    """Replay a debate round by round, with its tally, decision and workflow steps."""
    with open_for_reading(store) as memory:
        ledger = memory.decisions
        found = ledger.get(debate, scope=scope)
        rounds, tally, steps = ledger.replay(found.id), ledger.tally(found.id), ledger.steps(found.id)
    if as_json:
        print_json(asdict(found) | {"rounds": rounds, "tally": tally, "steps": steps})
        return
    lines = [f"{found.id}  {_standing(found)}  {found.problem}"]
    for round in rounds:
        lines.append(f"Round {round.number}")
        for said in round.arguments:
            role, backs = f" ({said.role})" if said.role else "", f" for {said.position}" if said.position else ""
            lines.append(f"  {said.agent_id}{role}{backs}, {said.confidence:.2f}: {said.content}")
    facts: dict[str, Sequence[str | None]] = {
        "Tally": [f"{vote.weight:.2f} for {vote.position}" for vote in tally.votes],
        "Decision": [found.final_decision and f"{found.final_decision} (confidence {found.confidence:.2f})"],
        "Rejected": found.rejected_alternatives,
        "Conflict": found.conflict_points,
        "Reasoning": found.reasoning_trace,
        "Right": [found.right_position],
        "Note": [found.outcome_note],
        "Workflow": [found.workflow_id],
        "Step": [f"{step.name}: {step.status}" for step in steps],
    }
    lines += [f"{label:10}{value}" for label, values in facts.items() for value in values if value]
    for line in lines:
        click.echo(printable(line).replace("\n", "\n          "))  # so that no text can pass for another's line


@_command()
@click.argument("problem")
@click.option("--limit", default=3, show_default=True, type=click.IntRange(0))
@scope_option
def search(problem: str, store: str | None, as_json: bool, **options: Any) -> None:
    """Find past decisions on similar problems."""
    with open_for_reading(store) as memory:
        found = memory.decisions.similar(problem, **options)
    if as_json:
        print_json({"answered_by": found.answered_by, "notice": found.notice, "decisions": list(found)})
        return
    rows = [(each.id, f"{each.score:.2f}", _standing(each), _gist(each)) for each in found]
    if rows:
        print_table(("id", "score", "status", "problem"), rows)
    click.echo(f"{'' if rows else 'No decisions found. '}Answered by: {found.answered_by}.")
    if found.notice:
        notice(f"Note: {found.notice}")


@_command()
@click.argument("problem", required=False)
@click.option("--hash", "context_hash", help="Look up by this context hash instead.")
@click.option("--limit", default=50, show_default=True, type=click.IntRange(0))
@scope_option
def history(problem: str | None, store: str | None, as_json: bool, **options: Any) -> None:
    """List decisions, the latest first: all, or those on exactly this problem."""
    with open_for_reading(store) as memory:
        _print_debates(memory.decisions.history(problem, **options), as_json)


@_command()
@click.argument("agent", required=False)
@scope_option
def ratings(agent: str | None, scope: str, store: str | None, as_json: bool) -> None:
    """Show the Elo and reliability of every agent, or of one."""
    with open_for_reading(store) as memory:
        ledger = memory.decisions
        agents = ledger.ratings(scope=scope) if agent is None else [ledger.reliability(agent, scope=scope)]
    if as_json:
        print_json(agents)
    elif agents:
        _print_agents(agents)
    else:
        click.echo("No agent has argued in this scope.")


@_command("open")
@click.argument("problem")
@click.option("--key", help="Your own name for the debate, which then works like its id.")
@click.option("--workflow", "workflow_id")
@click.option("--hash", "context_hash", help="Default: SHA-256 of the normalised problem.")
@scope_option
def open_(problem: str, store: str | None, as_json: bool, **options: Any) -> None:
    """Begin a debate, and print its id."""
    with open_store(store) as memory:
        changed = memory.decisions.open(problem, **options)
    print_result(changed, changed.id, as_json)


@_command()
@_debate
@click.argument("agent")
@click.argument("content")
@click.option("--position", help="The answer that it backs.")
@click.option("--confidence", default=0.5, show_default=True)
@click.option("--role")
@click.option("--round", type=int, help="Default: the latest.")
@_any_scope
def argue(debate: str, agent: str, content: str, store: str | None, as_json: bool, **options: Any) -> None:
    """Record an argument."""
    with open_store(store) as memory:
        changed = memory.decisions.argue(debate, agent, content, **options)
    print_result(changed, changed.id, as_json)


@_command()
@_debate
@click.argument("name")
@click.option("--status", default="completed", show_default=True)
@click.option("--agent", "agent_id")
@_any_scope
def step(debate: str, name: str, store: str | None, as_json: bool, **options: Any) -> None:
    """Record a step of the workflow around a debate."""
    with open_store(store) as memory:
        changed = memory.decisions.step(debate, name, **options)
    print_result(changed, changed.id, as_json)


@_command()
@_debate
@click.argument("decision")
@click.option("--confidence", default=0.5, show_default=True)
@click.option("--position", help="The position that it adopts, if it is worded differently.")
@click.option("--rejected", "rejected_alternatives", multiple=True, help="An alternative that lost. Repeatable.")
@click.option("--conflict", "conflict_points", multiple=True, help="A point of disagreement. Repeatable.")
@click.option("--reason", "reasoning_trace", multiple=True, help="A step of the reasoning. Repeatable.")
@_any_scope
def decide(debate: str, decision: str, store: str | None, as_json: bool, **options: Any) -> None:
    """Record the decision."""
    with open_store(store) as memory:
        changed = memory.decisions.decide(debate, decision, **options)
    print_result(changed, changed.id, as_json)


@_command()
@_debate
@click.option("--correct/--wrong", default=None, help="How the decision turned out.")
@click.option("--right-position", help="The position that proved right.")
@click.option("--note")
@_any_scope
def verify(debate: str, store: str | None, as_json: bool, **options: Any) -> None:
    """Record the outcome. Ratings move, once."""
    if options["correct"] is None and not options["right_position"]:
        raise click.UsageError("give --correct, --wrong or --right-position")
    with open_store(store) as memory:
        changed = memory.decisions.verify(debate, **options)
    print_result(changed, changed.id, as_json)
