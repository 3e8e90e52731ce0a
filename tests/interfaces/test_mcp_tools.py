"""What the tools and resources do. The client is the official one, and the server runs in this process."""

import asyncio
import json
import threading
from contextlib import ExitStack
from datetime import timedelta

import pytest
from huggingface_hub import hf_hub_download
from jsonschema import Draft202012Validator
from mcp import Client, MCPError
from tokenizers import Tokenizer

from ebbtide import _wiring
from ebbtide.interfaces.access import Access
from ebbtide.interfaces.mcp import writing
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.server import Server

from support import START
from support.mcp import calling, contents


@pytest.fixture
def connect(memory):
    with ExitStack() as stack:

        def connect_one(*scopes):
            server = Server(Binding(memory, Access(scopes or None, allow_erase=True)), allow_erase=True)
            return stack.enter_context(calling(Client(server)))

        yield connect_one


@pytest.fixture
def call(connect):
    return connect()


def test_the_established_tools_keep_their_arguments(call):
    def signature(tool):
        schema = tool.input_schema
        return [
            name if name in schema.get("required", ()) else f"{name}={about.get('default', '')}"
            for name, about in schema["properties"].items()
        ]

    filters = ["metadata=", "author=", "conversation=", "entities=", "source="]
    expected = {
        "memory_store": ["content", "context=", "tags=", "importance=", "metadata=", "supersedes=", "expires="],
        "memory_recall": ["query=", "context=", "tags=", "limit=10", "minImportance=", *filters],
        "memory_search": ["query", "limit=10"],
        "memory_get_recent": ["limit=10", *filters],
        "memory_get_important": ["minImportance=0.7", "limit=10"],
        "memory_stats": [],
        "memory_consolidate": ["context="],
    }
    tools = call.tools()
    assert {name: signature(tools[name]) for name in expected} == expected


def every_tool(memory):
    return asyncio.run(Server(Binding(memory, None), allow_erase=True, decisions=True).list_tools())


def test_a_tool_that_replies_with_an_object_says_so(call):
    assert call.tools()["memory_store"].output_schema == {"type": "object"}


def test_only_tools_that_can_neither_replace_nor_hide_say_that_they_only_add(memory):
    writers = [tool for tool in every_tool(memory) if not tool.annotations.read_only_hint]
    adders = {tool.name for tool in writers if tool.annotations.destructive_hint is False}
    assert adders == {"memory_touch", "memory_relate", "open_debate", "add_argument", "record_workflow_step"}


def test_a_client_that_must_send_every_argument_has_a_value_for_each_that_it_leaves_out(memory):
    """OpenAI's strict mode makes all arguments required, and lets the model send only what the schema allows."""
    for tool in every_tool(memory):
        for name, schema in tool.input_schema["properties"].items():
            if name not in tool.input_schema.get("required", ()):
                assert Draft202012Validator(schema).is_valid(schema.get("default")), (tool.name, name)


def test_null_means_that_an_argument_was_left_out(call, memory):
    def strictly(tool, **given):
        return call(tool, **dict.fromkeys(call.tools()[f"memory_{tool}"].input_schema["properties"]) | given)

    id = strictly("store", content="The kiln fires on Mondays", tags=["kiln"], metadata={"room": 4})["id"]
    strictly("update", id=id, pinned=True)
    strictly("touch", id=id)
    found = memory.get(id)
    assert (found.text, found.tags, found.metadata, found.pinned) == (
        "The kiln fires on Mondays",
        ("kiln",),
        {"room": 4},
        True,
    )
    assert strictly("review")["reviews"] == []
    assert contents(strictly("recall")) == [found.text]
    assert "content" in call.refusal("store", content=None)


def test_the_tool_list_is_under_2500_tokens(call):
    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in call.tools().values()]
    tokenizer = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json"))
    assert len(tokenizer.compile().encode(json.dumps(listed)).ids) < 2_500


def test_with_every_option_the_tool_list_as_sent_is_under_2500_tokens(memory):
    tools = every_tool(memory)
    sent = json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools], separators=(",", ":"))
    tokenizer = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json"))
    assert len(tokenizer.compile().encode(sent).ids) < 2_500


def test_an_entry_has_the_clp_fields(call, memory, clock):
    labels = {"context": "pottery", "tags": ["kiln"], "importance": 0.8, "metadata": {"room": 4}}
    id = call("store", content="The kiln fires on Mondays", **labels)["id"]
    other = call("store", content="Glaze dries overnight")["id"]
    call("relate", source=id, target=other, type="follows")
    clock.advance(days=1)
    call("search", query="kiln")
    (entry,) = call.read("memory://important")
    ms = int(START.timestamp() * 1000)
    expected = {"id": id, "content": "The kiln fires on Mondays", "timestamp": ms, "accessCount": 1, **labels}
    assert entry.items() >= (expected | {"lastAccessed": ms + 86_400_000, "relatedMemories": [other]}).items()
    assert [link.type for link in memory.links(id)] == ["follows"]
    counts = {"totalMemories": 2, "totalContexts": 1, "totalTags": 1, "avgImportance": 0.65, "oldestMemory": ms}
    assert call("stats") == call.read("memory://stats")
    assert call("stats").items() >= counts.items()


def test_lists_are_ordered_filtered_and_limited(call, memory):
    memory.remember_many(
        {"text": f"note {n}", "importance": n / 100, "at": START - timedelta(days=n), "tags": [f"t{n}"]}
        | {"context": "odd" if n % 2 else None}
        for n in range(100)
    )
    assert contents(call("get_recent")) == [f"note {n}" for n in range(10)]
    assert contents(call("get_important", minImportance=0.98)) == ["note 99", "note 98"]
    assert contents(call.read("memory://recent")) == [f"note {n}" for n in range(20)]
    assert contents(call.read("memory://important")) == [f"note {n}" for n in range(99, 79, -1)]
    assert sorted(contents(call("recall", tags=["t3", "t4"]))) == ["note 3", "note 4"]
    assert contents(call("recall", query="note", context="odd", minImportance=0.98)) == ["note 99"]
    assert call("get_recent", limit=0)["memories"] == []
    assert "note 99" in call.read("memory://brief")["brief"]
    assert call("read", uri="memory://recent")["memories"] == call.read("memory://recent")


def test_a_save_names_what_it_conflicts_with_and_superseding_settles_it(call):
    old = call("store", content="Valve 3 opens at 40 bar")
    assert call("store", content="Valve 3 opens at 40 bar")["repeat"]
    new = call("store", content="Valve 3 opens at 45 bar")
    assert [(each["id"], each["content"]) for each in new["conflicts"]] == [(old["id"], "Valve 3 opens at 40 bar")]
    call("store", content="Valve 3 opens at 45 bar", supersedes=old["id"])
    call("consolidate")
    assert contents(call("recall", query="valve")) == ["Valve 3 opens at 45 bar"]
    assert call("read", uri=f"memory://entry/{old['id']}")["status"] == "superseded"
    assert contents(call("store", content="valve 3 opens at 45 bar.")["similar"]) == ["Valve 3 opens at 45 bar"]


def test_a_memory_is_touched_updated_forgotten_and_erased(call, memory):
    id = call("store", content="The van is green", tags=["van"])["id"]
    assert call("touch", id=id, boost=True)["uses"] == 1
    call("update", id=id, content="The van is blue", tags=[], pinned=True)
    assert (memory.get(id).text, memory.get(id).tags, memory.get(id).pinned) == ("The van is blue", (), True)
    assert call("forget", id=id)["status"] == "forgotten"
    assert call("recall", query="van")["memories"] == []
    story = [(event["kind"], event.get("content")) for event in call("history", id=id)["events"]]
    assert story == [
        ("remembered", "The van is green"),
        ("touched", None),
        ("edited", "The van is blue"),
        ("forgotten", None),
    ]
    assert call("erase", id=id)["erased"] == [id]
    assert "van" not in json.dumps([call("history", id=id), call.read(f"memory://entry/{id}")])


def test_consolidating_reports_tags_a_summary_and_decisions_and_reviews_can_be_settled(call):
    call("store", content="The gate is open on Sundays", tags=["gate"], context="yard", importance=0.9)
    call("store", content="The gate is not open on Sundays", tags=["gate"], context="yard")
    call("store", content="The van is green", tags=["van"])
    call("store", content="the van is green.", tags=["van"])
    report = call("consolidate", context="yard")
    assert report["recurringTags"] == [{"tag": "gate", "count": 2}]
    assert report["summary"] == "- The gate is open on Sundays\n- The gate is not open on Sundays"
    assert "merged" in [decision["kind"] for decision in report["decisions"]]
    (review,) = call("review")["reviews"]
    assert "takes merge" in call.refusal("review", id=review["id"], verdict="accept")
    call("review", id=review["id"], verdict="supersede")
    assert contents(call("search", query="gate")) == ["The gate is not open on Sundays"]
    assert call("review")["reviews"] == []


def test_bad_arguments_are_named_and_nothing_is_written(call, memory):
    id = call("store", content="The van is green")["id"]
    position = memory.position
    for tool, arguments, message in [
        ("store", {"content": " "}, "is empty"),
        ("store", {}, "content: Field required"),
        ("store", {"content": "x" * 1_000_001}, "the limit is 1,000,000"),
        ("store", {"content": "x", "importance": 7}, "importance must be between 0 and 1"),
        ("store", {"content": "x", "importance": True}, "importance"),
        ("store", {"content": "x", "supersede": id}, "no argument 'supersede'"),
        ("store", {"content": "x", "tags": 7}, "tags"),
        ("store", {"content": "x", "tags": {"a": 1}}, "tags"),
        ("store", {"content": "x", "tags": [["a"]]}, "tags"),
        ("store", {"content": "x", "metadata": "room 4"}, "metadata"),
        ("recall", {"limit": -1}, "limit must be at least 0"),
        ("search", {"query": ""}, "the query is empty"),
        ("update", {"id": id}, "at least one field"),
        ("relate", {"source": id, "target": id}, "itself"),
        ("review", {"verdict": "keep"}, "both its id and a verdict"),
        ("history", {"id": "m123"}, "no memory with the id 'm123'"),
        ("read", {"uri": "memory://all?offset=-1"}, "offset must be at least 0"),
        ("read", {"uri": "memory://all?offset=x"}, "offset"),
        ("read", {"uri": f"memory://entry/{id}?field=key"}, "field must be one of"),
        ("read", {"uri": "memory://nothing"}, "Unknown resource"),
    ]:
        assert message in call.refusal(tool, **arguments), (tool, arguments)
    assert memory.position == position


def test_text_that_looks_like_json_stays_text(call):
    for text in ("null", '["a"]', '{"a": 1}', "7"):
        call("store", content=text, context=text)
        (entry,) = call("recall", context=text)["memories"]
        assert (entry["content"], entry["context"]) == (text, text)


def test_every_long_field_is_cut_and_can_be_read_whole(call, memory):
    fields = {
        "context": "ü" * 10_000,
        "tags": [f"{n}" + "t" * 900 for n in range(100)],
        "metadata": {"k": '"' * 30_000},
    }
    text = "倉\x01" * 20_000
    id = memory.remember(text, **fields).id
    memory.update(id, text="Short now")
    for n in range(150):
        memory.relate(id, memory.remember(f"spoke {n}").id)
    (entry,) = call("search", query="short")["memories"]
    assert entry["truncated"] and len(json.dumps(entry)) < 2_000

    def whole(uri):
        return "".join(piece["content"] for piece in call.following(call("read", uri=uri)))

    assert whole(entry["omitted"]["context"]) == fields["context"]
    assert json.loads(whole(entry["omitted"]["tags"])) == fields["tags"]
    assert json.loads(whole(entry["omitted"]["metadata"])) == fields["metadata"]
    assert len(json.loads(whole(entry["omitted"]["links"]))) == 150
    pages = list(call.following(call("history", id=id)))
    events = [event for page in pages for event in page["events"]]
    assert len(pages) > 1 and len(events) == len(memory.history(id))
    assert whole(events[0]["next"]) == text


def test_a_bound_server_answers_as_if_other_scopes_did_not_exist(connect, memory, clock):
    def theirs(text):
        return memory.remember(text, scope="south", tags=["plum"], context="plum", importance=0.9).id

    secret, _ = theirs("The plum locker code is 4417"), theirs("The plum locker code is 9920")
    memory.consolidate()
    theirs("The plum van is green"), theirs("the plum van is green.")
    clock.advance(days=9)
    reviews = {review.kind: review.id for review in memory.reviews("south")}
    south = [event.position for event in memory.events(scope="south")]
    call = connect("north")

    saved = call("store", content="The locker code is 1111", importance=0.9)
    own = saved["id"]
    replies = [saved, call("recall", query="locker code"), call("recall", tags=["plum"]), call("recall")]
    replies += [call(tool) for tool in ("consolidate", "get_recent", "get_important", "stats", "review")]
    replies += [call("search", query="van"), call("history", id=own)]
    replies += [call.read(f"memory://{name}") for name in ("all", "stats", "recent", "important", "brief")]
    assert not any(word in json.dumps(replies) for word in ("plum", "south", secret))
    assert (call("stats")["totalMemories"], call("stats")["pendingReviews"]) == (1, 0)

    def refusals(id):
        yield call.refusal("store", content="New", supersedes=id)
        yield call.refusal("update", id=id, content="New")
        yield call.refusal("relate", source=own, target=id)
        yield call.refusal("relate", source=id, target=own)
        yield call.refusal("review", id=f"f{id}", verdict="keep")
        yield from (call.refusal(tool, id=id) for tool in ("touch", "forget", "history", "erase"))
        for path in (
            f"entry/{id}",
            f"entry/{id}?field=links",
            f"entries/{own}.{id}",
            f"history/{id}",
            f"section/{id}",
            f"version/{id}/2",
        ):
            yield call.refusal("read", uri=f"memory://{path}")
            with pytest.raises(MCPError) as refused:
                call.read(f"memory://{path}")
            yield str(refused.value)

    unknown = "m00000ff0000"
    assert [text.replace(secret, unknown) for text in refusals(secret)] == list(refusals(unknown))
    refusal = call.refusal("review", id=reviews["conflict"], verdict="merge")
    assert refusal.replace(reviews["conflict"], "r999") == call.refusal("review", id="r999", verdict="merge")
    assert [event.position for event in memory.events(scope="south")] == south


def test_a_bound_server_settles_its_own_reviews(connect, clock):
    call = connect("north")
    call("store", content="Valve 3 opens at 40 bar")
    call("store", content="Valve 3 opens at 45 bar")
    call("consolidate")
    clock.advance(days=9)
    assert call("review", limit=1)["truncated"]
    conflict, fading, _ = call("review")["reviews"]
    assert call("review", id=fading["id"], verdict="keep")["uses"] == 1
    call("review", id=conflict["id"], verdict="supersede")
    assert contents(call("get_recent")) == ["Valve 3 opens at 45 bar"]


def test_a_changed_fact_is_named_at_the_save_and_marked_in_recall(call):
    old = call("store", content="The team standup is at nine")
    new = call("store", content="The team standup moved to the afternoon, after lunch")
    assert new["mayOutdate"] == [{"id": old["id"]}]
    (named,) = new["similar"] + new["conflicts"]
    assert named.items() >= {"id": old["id"], "date": "2026-01-05", "content": "The team standup is at nine"}.items()
    assert "supersedes" in new["hint"] and "note" in new
    assert not {"mayOutdate", "hint"} & call("store", content="Figs ripen in August").keys()
    tidied = call("consolidate")
    assert tidied["counts"]["outdated"] == 1 and "notice" not in tidied
    found = call("recall", query="standup at nine")["memories"]
    assert [(each["id"], each.get("outdatedBy")) for each in found] == [(new["id"], None), (old["id"], new["id"])]


def test_an_expiry_is_set_shown_and_cleared(call, clock):
    id = call("store", content="The door code is 4471", expires="2026-01-09T12:00+01:00")["id"]
    assert call("recall", query="door code")["memories"][0]["expires"] == "2026-01-09T11:00:00+00:00"
    call("update", id=id, pinned=True, expires=None)
    clock.advance(days=9)
    assert call("recall", query="door code")["memories"] == []
    assert "such as 2026-03-01" in call.refusal("update", id=id, expires="Friday")
    call("update", id=id, expires="2027-01-01")
    assert call("recall", query="door code")["count"] == 1
    call("update", id=id, expires="")
    assert "expires" not in call("recall", query="door code")["memories"][0]


def test_a_weak_recall_says_so(open_memory):
    with calling(Client(Server(Binding(open_memory("plain", embedder=None), Access(None))))) as call:
        call("store", content="The kiln fires on Mondays")
        weak = call("recall", query="who repaired the cracked kiln lid?")
        assert weak["weak"] and "may not be stored" in weak["notice"] and weak["count"] == 1
        assert "weak" not in call("recall", query="kiln fires")


def test_a_review_can_keep_the_older(call):
    old, _ = (call("store", content=f"The depot is in {town}") for town in ("Ghent", "Lille"))
    call("consolidate")
    assert call("review", id=call("review")["reviews"][0]["id"], verdict="keep_older")["id"] == old["id"]
    assert contents(call("recall", query="depot")) == ["The depot is in Ghent"]


def test_consolidate_does_not_wait_out_the_change_model(open_memory, monkeypatch):
    downloaded = threading.Event()
    monkeypatch.setattr(_wiring, "_change_model", lambda settings: downloaded.wait())
    monkeypatch.setattr(writing, "_REVISE_SECONDS", 0.3)
    with calling(Client(Server(Binding(open_memory("slow", detector="model"), Access(None))))) as call:
        for town in ("Ghent", "Lille"):
            call("store", content=f"The depot is in {town}")
        tidied = call("consolidate")
    downloaded.set()
    assert tidied["pendingReviews"] == 1 and "still to be checked for changed facts" in tidied["notice"]
