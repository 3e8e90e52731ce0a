import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from ebbtide import InvalidInputError, NotFoundError, RefusedError
from ebbtide.store import disk

from support import ROOT, WordEmbedder, kinds, run_cli


def decided(ledger, problem, decision="yes", **options):
    id = ledger.open(problem, **options).id
    ledger.decide(id, decision, 0.8)
    return id


def ids(debates):
    return [debate.id for debate in debates]


class Breakable(WordEmbedder):
    broken, calls = False, 0

    def embed(self, texts):
        self.calls += 1
        if self.broken:
            raise RuntimeError("out of memory")
        return super().embed(texts)


def test_a_debate_is_replayed_round_by_round_with_each_agents_last_position(memory, open_memory):
    ledger = memory.decisions
    id = ledger.open("Which database?", workflow_id="shop").id
    ledger.argue(id, "ann", "Transactions.", position="Postgres", confidence=0.8, role="proposer")
    ledger.argue(id, "bob", "I am persuaded.", position="postgres", confidence=0.7, round=2)
    ledger.argue(id, "bob", "Simplicity.", position="files", confidence=0.9, round=1)  # it arrives late
    ledger.argue(id, "ann", "Thank you.")
    ledger.decide(id, "Postgres", 0.85, rejected_alternatives=["files"], conflict_points="cost", reasoning_trace=["a"])
    memory.close()

    ledger = open_memory().decisions
    first, second = ledger.replay(id)
    assert [(said.agent_id, said.role) for said in first.arguments] == [("ann", "proposer"), ("bob", None)]
    assert first.opinions == {"ann": "Postgres", "bob": "files"}
    assert (second.number, second.opinions) == (2, {"ann": "Postgres", "bob": "postgres"})
    assert {name: held.confidence for name, held in ledger.opinions(id).items()} == {"ann": 0.8, "bob": 0.7}
    assert [(vote.position, vote.share) for vote in ledger.tally(id).votes] == [("Postgres", 1)]
    found = ledger.get(id)
    assert (found.status, found.final_decision, found.confidence, found.arguments) == ("decided", "Postgres", 0.85, 4)
    assert (found.rejected_alternatives, found.conflict_points, found.reasoning_trace) == (
        ("files",),
        ("cost",),
        ("a",),
    )
    assert not found.outcome_verified


def test_a_decision_can_be_repeated_and_revised_until_it_is_verified(memory):
    ledger = memory.decisions
    id = ledger.open("Ship it?").id
    with pytest.raises(RefusedError, match="no decision"):
        ledger.verify(id, True)
    assert ledger.decide(id, "yes", 0.6) == ledger.decide(id, "yes", 0.6)
    with pytest.raises(RefusedError, match="is decided"):
        ledger.argue(id, "ann", "Wait!")
    ledger.decide(id, "no", 0.9)
    ledger.verify(id, False, note="it was fine")
    with pytest.raises(RefusedError, match="final"):
        ledger.decide(id, "yes", 0.6)
    (found,) = ledger.history()
    assert (found.final_decision, found.outcome_verified, found.outcome_correct) == ("no", True, False)


def test_a_key_names_one_debate_in_its_scope(memory):
    ledger = memory.decisions
    id = ledger.open("Ship it?", key="release-7").id
    assert ledger.open("ship  it?", key="release-7").id == ledger.argue("release-7", "ann", "Yes.").id == id
    with pytest.raises(RefusedError, match="another problem"):
        ledger.open("Roll back?", key="release-7")
    assert ledger.open("Roll back?", key="release-7", scope="b").id == ledger.get("release-7", scope="b").id != id


def test_history_finds_a_problem_exactly_by_its_context_hash(memory):
    ledger = memory.decisions
    first, second = decided(ledger, "Which  Database?\n"), decided(ledger, "which database?")
    own = decided(ledger, "Which database?", context_hash="ticket-9")
    ledger.open("Which database?")
    assert ledger.get(first).context_hash == sha256(b"which database?").hexdigest()
    assert ids(ledger.history("WHICH DATABASE?")) == [second, first]
    assert ids(ledger.history(context_hash="ticket-9")) == [own]
    assert ledger.history("Which queue?") == []


def test_debates_and_steps_are_listed_by_workflow(memory):
    ledger = memory.decisions
    first, second = decided(ledger, "Plan?", workflow_id="w"), ledger.open("Build?", workflow_id="w").id
    other = ledger.open("Lunch?").id
    ledger.step(second, "design", status="running", agent_id="ann")
    ledger.step(first, "review", details={"pages": 3})
    ledger.step(other, "eat")
    assert [(step.name, step.debate_id) for step in ledger.workflow("w")] == [("design", second), ("review", first)]
    assert ids(ledger.debates(workflow_id="w")) == [second, first]
    assert ids(ledger.debates(status="open", limit=1)) == [other]
    assert ids(ledger.debates(status="decided")) == [first]


def test_scopes_do_not_mix_and_debates_are_not_memories(memory):
    ledger = memory.decisions
    id = ledger.open("Which database?", scope="a", workflow_id="w").id
    ledger.argue(id, "ann", "This database.", position="this")
    ledger.decide(id, "this", 1)
    ledger.verify(id, True)
    decided(ledger, "Lunch?", scope="b")
    assert id not in ids(ledger.debates(scope="b") + ledger.similar("Which database?", scope="b"))
    assert not (ledger.history("Which database?", scope="b") or ledger.ratings(scope="b") or ledger.debates())
    assert (ledger.reliability("ann", scope="a").verified, ledger.reliability("ann", scope="b").verified) == (1, 0)
    with pytest.raises(NotFoundError):
        ledger.get(id, scope="b")
    with pytest.raises(NotFoundError):
        memory.get(id)
    assert not memory.recall("database", scope="a") and not memory.consolidate().decisions


def test_similar_finds_three_decisions_by_meaning(open_memory, model):
    ledger = open_memory(embedder=model).decisions
    wanted = decided(ledger, "Which database should store customer orders?")
    for problem in ("When is the team lunch?", "What colour is the logo?", "Who reviews the contract?"):
        decided(ledger, problem)
    ledger.open("Where do we persist purchases: SQL or NoSQL?")  # undecided, so no precedent
    found = ledger.similar("Where do we persist purchases: SQL or NoSQL?")
    assert (len(found), found[0].id, found.answered_by) == (3, wanted, "local")
    assert found[0].score > found[1].score >= found[2].score


def test_without_a_model_search_is_by_keyword_and_says_so(open_memory):
    ledger = open_memory(embedder=None).decisions
    wanted, _ = decided(ledger, "Which databases hold orders?"), decided(ledger, "When is lunch?")
    found = ledger.similar("a database for invoices")
    assert (ids(found), found.answered_by) == ([wanted], "keyword") and "without an embedder" in found.notice


def test_a_failing_model_loses_nothing_and_arguing_never_calls_it(open_memory):
    model = Breakable()
    memory = open_memory(embedder=model)
    model.broken = True
    id = memory.decisions.open("Which database?").id
    calls = model.calls
    memory.decisions.argue(id, "ann", "This one.")
    assert model.calls == calls
    memory.decisions.decide(id, "this", 0.5)
    assert memory.decisions.similar("database").answered_by == "keyword"
    model.broken = False
    assert ids(open_memory(read_only=True).decisions.similar("which database")) == [id]
    for _ in range(2):
        assert memory.decisions.similar("which database")[0].score == pytest.approx(1, abs=0.01)
    assert kinds(memory.events()).count("debate_embedded") == 1


def test_vectors_of_two_embedders_never_meet(memory, open_memory):
    id = decided(memory.decisions, "Which database?")
    assert memory.decisions.similar("which database").answered_by == "local"
    other = open_memory(embedder=WordEmbedder("other", 64))
    decided(other.decisions, "Which queue?")
    assert other.decisions.similar("which database").answered_by == "keyword"
    other.reembed()
    found = other.decisions.similar("which database")
    assert (found[0].id, found[0].score, len(found)) == (id, pytest.approx(1, abs=0.01), 2)
    assert memory.decisions.similar("which database").answered_by == "keyword"


def test_erasing_destroys_every_word_and_keeps_every_digest(memory, open_memory, monkeypatch):
    monkeypatch.setattr(disk, "SNAPSHOT_AFTER", 0)
    ledger, watcher, digests = memory.decisions, open_memory().decisions, {}
    kept = ledger.open("Lunch?").id
    ledger.argue(kept, "ann", "Soup.")
    id = ledger.open("zebra problem", workflow_id="zebra flow", context_hash="zebra hash", key="zebra key").id
    for act in (
        lambda: ledger.argue(id, "zebra agent", "zebra says", position="zebra stance", role="zebra role"),
        lambda: ledger.argue(id, "ann", "zebra too", position="other"),
        lambda: ledger.step(id, "zebra step", details={"zebra": 1}),
        lambda: ledger.decide(id, "zebra stance", 0.5, rejected_alternatives=["zebra no"]),
        lambda: ledger.verify(id, True, note="zebra note"),
    ):
        position = act().position
        digests[position] = memory.digest()
    assert ids(watcher.similar("zebra")) == ids(watcher.history(context_hash="zebra hash")) == [id]
    assert len(watcher.ratings()) == 2
    memory.close()
    assert (memory.path / "snapshot").exists()
    assert not any(b"zebra" in path.read_bytes() for path in memory.path.iterdir())

    memory = open_memory()
    assert memory.erase(id).ids == (id,)
    assert watcher.get(id).status == "erased" and ids(watcher.debates()) == [kept]
    assert not (watcher.similar("zebra") or watcher.history(context_hash="zebra hash") or watcher.replay(id))
    assert "zebra" not in repr((watcher.get(id), watcher.ratings(), watcher.steps(id), memory.history(id)))
    assert (watcher.reliability("zebra agent").elo, watcher.reliability("ann").elo) == (1200, 1184)
    with pytest.raises(NotFoundError):
        watcher.get("zebra key")
    with pytest.raises(RefusedError, match="erased"):
        watcher.step(id, "more")
    assert {position: memory.as_of(position).digest() for position in digests} == digests
    assert memory.events()[-1].summary == "Erased 1 debate for good."
    memory.erase_scope("default")
    assert not watcher.ratings() and memory.verify().ok


def test_writers_that_race_agree_on_who_an_agent_is(memory, open_memory):
    ledgers = [memory.decisions, open_memory().decisions]
    id = ledgers[0].open("Who?").id
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: ledgers[n % 2].argue(id, f"agent {n % 5}", "Me."), range(50)))
    assert [agent.arguments for agent in ledgers[1].ratings()] == [10] * 5


@pytest.mark.parametrize(
    "call",
    [
        lambda ledger, id: ledger.open(" "),
        lambda ledger, id: ledger.open("x" * 1_000_001),
        lambda ledger, id: ledger.open("x", scope=None),
        lambda ledger, id: ledger.argue(id, "", "x"),
        lambda ledger, id: ledger.argue(id, "ann", "\ud800"),
        lambda ledger, id: ledger.argue(id, "ann", "x", confidence=float("nan")),
        lambda ledger, id: ledger.argue(id, "ann", "x", round=2**40),
        lambda ledger, id: ledger.argue(None, "ann", "x"),
        lambda ledger, id: ledger.decide(id, "x", 85),
        lambda ledger, id: ledger.decide(id, "x", 0.5, rejected_alternatives=iter(lambda: "x", None)),
        lambda ledger, id: ledger.decide(id, "x", 0.5, conflict_points=[1]),
        lambda ledger, id: ledger.step(id, "x", details={"a": object()}),
        lambda ledger, id: ledger.verify(id),
        lambda ledger, id: ledger.verify(id, "yes"),
        lambda ledger, id: ledger.similar("x", limit=-1),
        lambda ledger, id: ledger.debates(status="done"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(memory, call):
    id = memory.decisions.open("Why?").id
    position = memory.position
    with pytest.raises(InvalidInputError):
        call(memory.decisions, id)
    assert memory.position == position


def test_the_command_runs_a_debate_from_start_to_end(monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")
    id = run_cli("decisions", "open", "Which database?", "--key", "db").stdout.strip()
    run_cli("decisions", "argue", "db", "ann", "Safe.\x1b[2J", "--position", "sql", "--confidence", "0.8")
    run_cli("decisions", "argue", id, "bob", "Simple.", "--position", "files", "--round", "2")
    run_cli("decisions", "decide", "db", "sql", "--rejected", "files")
    run_cli("decisions", "verify", "db", "--wrong")
    shown = run_cli("decisions", "show", "db").stdout
    assert "Round 2" in shown and "proved wrong" in shown and "\x1b" not in shown
    assert [each["id"] for each in json.loads(run_cli("decisions", "--json").stdout)] == [id]
    assert json.loads(run_cli("decisions", "--json", "ratings").stdout)[0]["agent_id"] == "bob"
    assert json.loads(run_cli("decisions", "search", "database", "--json").stdout)["answered_by"] == "keyword"


def test_the_example_runs(monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")
    example = ROOT / "examples" / "debate.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("the tally picks: PostgreSQL\n")
