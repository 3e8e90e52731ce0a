import json

from mcp import Client

from ebbtide.interfaces.access import Access
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.server import Server

from support.mcp import calling, over_stdio


def call(caller, tool, *, fails=False, **arguments):
    result = caller.portal.call(caller.client.call_tool, tool, arguments)
    assert bool(result.is_error) == fails, result.content
    return result.content[0].text if fails else json.loads(result.content[0].text)


def served(memory, scope="team", **options):
    return calling(Client(Server(Binding(memory, Access((scope,), False), **options), decisions=True)))


def test_agents_debate_decide_and_are_rated_over_stdio(tmp_path):
    with over_stdio(tmp_path / "store", "--decisions") as caller:
        new = call(caller, "get_agent_reliability", agent_id="ann")
        assert (new["elo"], new["matches"], new["multiplier"]) == (1200, 0, 1)
        id = call(caller, "open_debate", problem_statement="Which database?", workflow_id="shop")["debate_id"]
        call(caller, "add_argument", debate_id=id, agent_id="ann", content="Safe.", position="sql", confidence=0.8)
        call(caller, "add_argument", debate_id=id, agent_id="bob", content="Simple.", position="files")
        call(caller, "record_workflow_step", debate_id=id, name="vote")
        assert len(call(caller, "get_debate", debate_id=id)["tally"]["votes"]) == 2
        call(caller, "store_debate_outcome", debate_id=id, final_decision="sql", confidence_score=0.9)
        call(caller, "verify_outcome", debate_id=id, correct=True)
        assert call(caller, "get_agent_reliability", agent_id="ann")["elo"] == 1216
        (found,) = call(caller, "search_similar_decisions", problem_statement="which database?")["decisions"]
        assert (found["final_decision"], found["outcome_verified"], found["same_problem"]) == ("sql", True, True)
        again = call(caller, "open_debate", problem_statement="Which database?")
        assert [each["debate_id"] for each in again["earlier_decisions"]] == [id]


def test_an_outcome_alone_makes_a_debate_unless_its_id_is_a_mistyped_one(memory):
    outcome = {"final_decision": "Queue orders in Kafka", "confidence_score": 0.8}
    with served(memory) as caller:
        assert "new one" in call(caller, "store_debate_outcome", debate_id="queue-1", **outcome)["hint"]
        (found,) = call(caller, "search_similar_decisions", problem_statement="how to queue orders")["decisions"]
        assert found["final_decision"] == "Queue orders in Kafka"
        assert "no debate" in call(caller, "store_debate_outcome", fails=True, debate_id="d00000ff1234", **outcome)
        too_many = {"rejected_alternatives": ["no"] * 101}
        assert "100" in call(caller, "store_debate_outcome", fails=True, debate_id="queue-2", **outcome | too_many)
        revised = call(caller, "store_debate_outcome", debate_id="queue-1", problem_statement="Which queue?", **outcome)
        assert "keeps the problem" in revised["hint"]
    (debate,) = memory.decisions.debates(scope="team")
    assert memory.decisions.history(debate.context_hash, scope="team") == [debate]


def test_storing_an_outcome_forgives_what_models_get_wrong(memory):
    outcome = {"debate_id": 42, "final_decision": "sql", "confidence_score": "85%"}
    with served(memory) as caller:
        outcome["problem_statement"] = "Which database?"
        assert "between 0 and 1" in call(
            caller, "store_debate_outcome", fails=True, **outcome | {"confidence_score": 85}
        )
        assert "not true or false" in call(
            caller, "store_debate_outcome", fails=True, **outcome | {"confidence_score": True}
        )
        assert memory.position == 1
        outcome |= {
            "rejected_alternatives": [{"option": "files", "reason": "no locks"}],
            "conflict_points": "cost, size",
        }
        assert call(caller, "store_debate_outcome", **outcome) == call(caller, "store_debate_outcome", **outcome)
    found = memory.decisions.get("42", scope="team")
    assert (found.confidence, found.conflict_points) == (0.85, ("cost, size",))
    assert found.rejected_alternatives == ("option: files; reason: no locks",)


def test_a_caller_reaches_no_other_scope_and_a_read_only_server_has_no_writing_tools(memory):
    id = memory.decisions.open("Private?", scope="other").id
    with served(memory) as caller:
        call(caller, "get_debate", fails=True, debate_id=id)
        call(caller, "add_argument", fails=True, debate_id=id, agent_id="ann", content="Hello.")
        call(caller, "store_debate_outcome", fails=True, debate_id=id, final_decision="x", confidence_score=1)
    with served(memory, read_only=True) as caller:
        offered = {name for name in caller.tools() if not name.startswith("memory_")}
    assert offered == {"search_similar_decisions", "get_agent_reliability", "get_debate"}


def test_replies_are_bounded_and_say_where_they_are_cut(memory):
    id = memory.decisions.open("long " * 20_000, scope="team").id
    for number in range(12):
        memory.decisions.argue(id, f"agent {number}", "語" * 100_000, position=f"{number}" * 5_000)
    memory.decisions.decide(id, "x" * 100_000, 1, reasoning_trace=["y" * 10_000] * 100)
    with served(memory) as caller:
        replies = [call(caller, "get_debate", debate_id=id)]
        while "next_offset" in replies[-1]:
            replies.append(call(caller, "get_debate", debate_id=id, offset=replies[-1]["next_offset"]))
        assert sum(len(reply["arguments"]) for reply in replies) == 12
        found = call(caller, "search_similar_decisions", problem_statement="long")
    assert found["decisions"][0]["truncated"] and found["decisions"][0]["debate_id"] == id
    assert all(len(json.dumps(reply, ensure_ascii=False).encode()) < 22_000 for reply in (*replies, found))
