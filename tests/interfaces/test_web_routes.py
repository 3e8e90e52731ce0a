"""The page's JSON, over a real loopback server."""

import json
import random
import re
from contextlib import ExitStack
from importlib.resources import files

import httpx2
import pytest

from ebbtide.interfaces.web.reviews import differences
from ebbtide.store.store import Store

from support.web import debated, lived_in, serving, talked

TOKENS = {"home-token-0123456789": ["home"], "pair-token-0123456789": ["home", "work"], "every-token-0123456789": None}
HOME, PAIR, EVERY = TOKENS
WRITES = ("remember", "update", "forget", "erase", "resolve", "resolve_many", "undo", "undo_many")


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def client(memory, token=None, **options):
            url = stack.enter_context(serving(memory, tokens=TOKENS if token else None, **options))
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return stack.enter_context(httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=60))

        yield client


@pytest.fixture
def ids(memory, clock):
    return lived_in(memory, clock)


def read(client, name, **parameters):
    response = client.get(f"/api/{name}", params=parameters)
    assert response.status_code == 200, response.text
    return response.json()


def found(client, **parameters):
    return [memory["id"] for memory in read(client, "memories", **parameters)["memories"]]


def everything(client, ids):
    plain = {name: read(client, name) for name in ("session", "position", "timeline", "memories", "reviews", "ledger")}
    return plain | {
        "search": read(client, "memories", q="staging database secret"),
        "past": read(client, "memories", q="deploys", position=plain["position"]["position"] - 1),
        "moment": read(client, "moment", position=plain["position"]["position"]),
        "feed": read(client, "feed", show="all", limit=200),
        "memory": read(client, "memory", id=ids.used),
        "any": read(client, "memories", q="staging database secret", status="any", tags="#Infra, SECRET"),
        "conversations": read(client, "conversations"),
        "rating": read(client, "rating", agent="planner", scope="home"),
        "debate": read(client, "debate", id=ids.debate),
    }


def test_every_answer_carries_a_policy_that_allows_nothing_inline_or_foreign(memory, connect):
    client = connect(memory)
    for path in ("/", "/static/main.js", "/static/missing.js", "/api/session", "/api/memory?id=none"):
        headers = client.get(path).headers
        policy = dict(part.strip().split(" ", 1) for part in headers["content-security-policy"].split(";"))
        assert policy["default-src"] == policy["frame-ancestors"] == policy["trusted-types"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'", "'script'"}
        assert (headers["x-content-type-options"], headers["cache-control"]) == ("nosniff", "no-store")


def test_every_static_file_is_served_and_names_no_other_host(memory, connect):
    client, static = connect(memory), list((files("ebbtide.interfaces.web") / "static").iterdir())
    assert len(static) > 10
    for file in static:
        assert client.get(f"/static/{file.name}").content == file.read_bytes()
        assert set(re.findall(r"https?://[^\"']+", file.read_text("utf-8"))) <= {"http://www.w3.org/2000/svg"}
    for name in ("..%2Fhttp.py", "%2E%2E", "http.py"):
        assert client.get(f"/static/{name}").status_code == 404


def test_no_get_changes_anything(memory, ids, connect):
    client, before = connect(memory, allow_erase=True), (memory.position, memory.digest())
    assert everything(client, ids)["search"]["memories"]
    for name in WRITES:
        assert client.get(f"/api/{name}", params={"id": ids.used, "position": ids.early}).status_code == 405
    assert (memory.position, memory.digest()) == before


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "https://allowed.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ],
)
def test_a_change_from_another_origin_or_a_form_is_refused(memory, connect, headers, status):
    client, id = connect(memory, allowed_hosts=["allowed.example"]), memory.remember("Stays").id
    assert client.post("/api/forget", json={"id": id}, headers=headers).status_code == status
    assert memory.get(id).status == "current"
    own = {"Origin": str(client.base_url).rstrip("/"), "Sec-Fetch-Site": "same-origin"}
    assert client.post("/api/forget", json={"id": id}, headers=own).status_code == 200


def test_a_read_only_server_refuses_every_change(memory, ids, connect):
    client, position = connect(memory, read_only=True, allow_erase=True), memory.position
    changes = {
        "undo": {"position": ids.early},
        "resolve": {"review": memory.reviews()[0].id, "verdict": "keep"},
        "forget": {"id": ids.used},
        "erase": {"id": ids.used, "confirm": [ids.used]},
    }
    assert {client.post(f"/api/{name}", json=body).status_code for name, body in changes.items()} == {403}
    assert memory.position == position


def test_bad_input_gets_a_message_and_changes_nothing(memory, ids, connect):
    client, position = connect(memory, allow_erase=True), memory.position
    reads = [
        *(
            f"memories?{query}"
            for query in ("limit=9999", "offset=-1", "tier=hot", "order=x", "status=x", "since=soon")
        ),
        *(f"memories?{query}" for query in ("min_importance=nan", "q=a&status=x", "position=999999")),
        *("memory", "memory?id=x", "moment?position=0", f"moment?position={10**30}", "feed?show=x", "reviews?kind=x"),
        *("debate?id=x", "ledger?limit=0", f"memory?id={ids.debate}", f"memory?id={ids.new}&position=1"),
    ]
    responses = [client.get(f"/api/{path}") for path in reads]
    bodies = [b"", b"[]", b"{", b'{"id": 1}', b'{"id": "\xff"}', b'{"id": "\\ud800"}', b'{"id":' + b"[" * 100_000]
    bodies += [b'{"position": true}', b'{"position": 1}', b'{"position": 999999}', b" " * 1_500_000]
    bodies += [json.dumps({"review": review, "verdict": "keep"}) for review in ("", "r", "r1", "r" + "9" * 5000, "f")]
    as_json = {"Content-Type": "application/json"}
    for name in WRITES:
        responses += [client.post(f"/api/{name}", content=body, headers=as_json) for body in bodies]
    for response in responses:
        assert 400 <= response.status_code < 500, (response.url, response.text)
        assert response.json()["error"]
    assert memory.position == position


def test_the_counts_at_every_position_are_those_of_the_store_as_it_was(memory, ids, connect):
    client = connect(memory)
    timeline = read(client, "timeline")
    assert [sample["position"] for sample in timeline] == list(range(1, memory.position + 1))
    assert timeline[-1]["counts"] == memory.stats().tiers == {"short_term": 4, "long_term": 1, "archived": 1}
    for sample in timeline:
        assert read(client, "moment", position=sample["position"]) == sample


def test_each_filter_narrows_the_list(memory, ids, connect):
    client = connect(memory)
    assert found(client, tier="archived") == [ids.stale]
    assert found(client, tags="office, release", order="oldest") == [ids.stale, ids.used]
    assert found(client, context="ops") == found(client, min_importance=0.7) == [ids.used]
    assert found(client, since="2026-02-01T00:00:00Z", until="2026-03-01T00:00:00Z") == [ids.fading]
    assert found(client, q="staging deploys", tags="release") == [ids.used]
    assert found(client, scope="elsewhere") == []
    assert found(client, limit=2) + found(client, offset=2) == found(client)


def test_a_search_for_an_id_keeps_to_its_scope_and_to_the_shape_of_any_other(memory, connect):
    client, id = connect(memory), memory.remember("The van is green").id
    mention = memory.remember(f"Ask Ana whether {id} still holds").id
    memory.remember("Nothing to do with it")
    by_id, by_words = (read(client, "memories", q=query) for query in (id, "van"))
    assert [each["id"] for each in by_id["memories"]] == [id, mention]
    assert by_id.keys() == by_words.keys() and by_id["mode"] == by_words["mode"]
    assert {"score", "why"} <= by_id["memories"][0].keys()
    assert found(client, q=id, limit=1) + found(client, q=id, offset=1) == [id, mention]
    assert found(client, q=id, scope="elsewhere") == []


def test_only_a_comma_parts_tags(memory, connect):
    client, ids = connect(memory), [memory.remember(f"Tagged {tag}", tags=[tag]).id for tag in ("room #4", "#")]
    assert [found(client, tags=tag) for tag in ("room #4", "#")] == [[id] for id in ids]


def test_the_feed_pages_through_the_whole_log_once(memory, ids, connect):
    client, seen, page = connect(memory), [], {"more": True}
    while page["more"]:
        page = read(client, "feed", show="all", limit=7, before=seen[-1] if seen else "")
        seen += [event["position"] for event in page["events"]]
    assert seen == list(range(memory.position, 0, -1))


def test_a_token_is_shown_and_counted_only_its_scopes(memory, clock, ids, connect):
    other = lived_in(memory, clock, "vault")
    memory.remember("A secret about the staging database", scope="vault", tags=["secret"])
    memory.recall("staging database", scope=["home", "vault"])
    client = connect(memory, HOME)
    seen = everything(client, ids)
    for word in ("vault", "secret", *(value for value in vars(other).values() if isinstance(value, str))):
        assert word not in json.dumps(seen)
    assert seen["timeline"][-1]["counts"] == seen["moment"]["counts"] == memory.stats("home").tiers
    assert seen["memories"]["total"] == memory.stats("home").memories < memory.stats().memories
    assert seen["session"]["reviews"] == memory.stats("home").reviews < memory.stats().reviews
    assert {event["scope"] for event in seen["feed"]["events"]} == {"home"}
    for name in ("timeline", "moment", "memories", "feed", "reviews", "ledger", "conversations", "rating"):
        assert (
            client.get(f"/api/{name}", params={"scope": "vault", "position": 3, "agent": "planner"}).status_code == 403
        )
    for name, id in (("memory", other.used), ("debate", other.debate)):
        hidden, missing = (client.get(f"/api/{name}", params={"id": each}) for each in (id, "none"))
        assert (hidden.status_code, hidden.text.replace(id, "none")) == (404, missing.text)
    assert other.used not in found(client, q=other.used)
    assert read(client, "reviews", shown=" ".join(review.id for review in memory.reviews("vault")))["waiting"] == []
    assert seen["session"]["flags"] is None
    for id in (other.stale, ids.stale):
        memory.erase(id)
    assert read(client, "reviews", erased_after=0)["erased"] == [ids.stale]
    assert "secret" in json.dumps(everything(connect(memory, EVERY), ids))


def test_a_token_changes_nothing_outside_its_scopes(memory, clock, ids, connect):
    other = lived_in(memory, clock, "vault")
    client, position = connect(memory, HOME, allow_erase=True), memory.position
    reviews = memory.reviews("vault")
    assert {review.kind for review in reviews} == {"conflict", "fading"}
    attempts = [("forget", {"id": other.used}), ("erase", {"id": other.used})]
    attempts += [("update", {"id": other.used, "pinned": True})]
    attempts += [("erase", {"id": other.used, "confirm": [other.used]})]
    attempts += [("resolve", {"review": review.id, "verdict": "keep"}) for review in reviews]
    attempts += [("undo", {"position": event.position}) for event in memory.events() if event.scope != "home"]
    assert {client.post(f"/api/{name}", json=body).status_code for name, body in attempts} == {404}
    assert client.post("/api/remember", json={"text": "Planted", "scope": "vault"}).status_code == 403
    verdicts = [{"review": review.id, "verdict": "keep"} for review in reviews]
    assert client.post("/api/resolve_many", json={"verdicts": verdicts}).json()["done"] == []
    promoted = memory.events(scope="vault", kind="promoted")[0].position
    assert client.post("/api/undo_many", json={"positions": [promoted]}).json()["refused"]
    assert memory.position == position
    own = memory.events(scope="home", kind="promoted")[0].position
    assert client.post("/api/undo", json={"position": own}).status_code == 200
    assert client.post("/api/resolve", json={"review": memory.reviews("home")[0].id, "verdict": "keep"}).is_success


def test_a_token_with_two_scopes_sees_their_sum(memory, connect):
    saved = {scope: memory.remember(f"Plans for {scope}", scope=scope).id for scope in ("home", "work", "vault")}
    client = connect(memory, PAIR)
    assert set(found(client)) == set(found(client, q="plans")) == {saved["home"], saved["work"]}
    assert read(client, "timeline")[-1]["counts"]["short_term"] == 2
    assert [event["scope"] for event in read(client, "feed", show="all")["events"]] == ["work", "home"]


def test_erasing_needs_the_flag_and_the_ids_of_its_preview(memory, ids, connect):
    assert connect(memory).post("/api/erase", json={"id": ids.twin}).status_code == 403
    client, position = connect(memory, allow_erase=True), memory.position
    preview = client.post("/api/erase", json={"id": ids.twin}).json()
    assert len(preview["ids"]) == 2
    assert client.post("/api/erase", json={"id": ids.twin, "confirm": [ids.twin]}).status_code == 409
    assert memory.position == position
    assert ids.twin in found(client, q="backups", position=position)
    assert client.post("/api/erase", json={"id": ids.twin, "confirm": preview["ids"]}).status_code == 200
    afterwards = [read(client, "memories", q="backups", position=position), read(client, "memories", position=position)]
    afterwards += [read(client, "memory", id=ids.twin, position=position), everything(client, ids)]
    assert "thirty" not in json.dumps(afterwards)


def test_the_kept_view_of_the_past_forgets_an_erased_tag(memory, ids, connect):
    client = connect(memory)
    assert found(client, tags="office", position=ids.early) == [ids.stale]
    memory.erase(ids.stale)
    assert found(client, tags="office", position=ids.early) == []


def test_no_route_opens_more_memories_in_a_larger_store(memory, ids, connect, monkeypatch):
    client, opened, content_at = connect(memory), [], Store.content_at
    monkeypatch.setattr(Store, "content_at", lambda *arguments: opened.append(1) or content_at(*arguments))

    def cost_after_saving(count):
        start = memory.position
        memory.remember_many({"text": f"Staging database deploys, note {start + n}"} for n in range(count))
        memory.settle()
        opened.clear()
        everything(client, ids)
        return len(opened)

    small = cost_after_saving(300)
    assert 0 < cost_after_saving(1500) < small * 1.3


@pytest.mark.parametrize(
    ("older", "newer", "marked"),
    [
        ("Use port 5432.", "Use port 5433.", (["5432"], ["5433"])),
        ("She is allergic", "She is not allergic", ([], ["not"])),
        ("Ship 3.14 today", "Ship 3.15 today", (["3.14"], ["3.15"])),
        ("会议在周二举行", "会议在周三举行", (["二"], ["三"])),
        (
            "a " + "x y " * 5000 + "old z q b",
            "c " + "x y " * 5000 + "new z q d",
            (["a", "old", "b"], ["c", "new", "d"]),
        ),
    ],
    ids=["value", "denial", "decimal", "chinese", "long"],
)
def test_only_the_differing_words_are_marked(older, newer, marked):
    assert tuple([text for text, differs in side if differs] for side in differences(older, newer)) == marked


def test_marking_loses_no_character():
    rng = random.Random(7)
    for _ in range(300):
        texts = ["".join(rng.choices("ab1 .'\n<会😀_", k=rng.randrange(40))).strip() for _ in range(2)]
        assert ["".join(text for text, _ in side) for side in differences(*texts)] == texts


def test_a_listed_memory_brings_the_start_of_its_context(connect, memory):
    memory.remember("The code is 7714", context="Boiler " * 100)
    (listed,) = read(connect(memory), "memories")["memories"]
    assert listed["context"].startswith("Boiler") and len(listed["context"]) < 100


def test_a_token_sees_only_its_own_part_of_a_conversation(memory, connect):
    talked(memory, "home")
    talked(memory, "vault", "session-2")
    theirs, ours = read(connect(memory), "conversations")["conversations"]
    client = connect(memory, HOME)
    assert read(client, "conversations")["conversations"] == [ours | {"given": 1}]
    assert "linter" not in json.dumps(read(client, "conversation", id=ours["id"]))
    assert client.get("/api/conversation", params={"id": theirs["id"]}).status_code == 404


def test_an_erased_turn_leaves_its_conversation(memory, connect):
    talk, client = talked(memory), connect(memory)
    (before,) = read(client, "conversations")["conversations"]
    for id in (talk.fact, *(turn.id for turn in memory.list(None, conversation="session-1"))):
        memory.erase(id)
    after = read(client, "conversation", id=before["id"])
    assert [step["kind"] for step in after["steps"]] == ["brief", "given"]
    assert not re.search("7443|sandbox|session-1", json.dumps(after))


def test_the_feed_quotes_each_text_of_its_time_through_edits_undos_and_merges(memory, connect):
    id = memory.remember("The van is green").id
    memory.undo(memory.update(id, text="The van is blue").position)
    memory.update(id, pinned=True)
    memory.remember("the van is green.")
    memory.consolidate(actors="merge")
    memory.update(id, text="The van is red")
    events = [event for event in read(connect(memory), "feed", show="all")["events"] if event["kind"] != "embedded"]
    assert [[each["text"][11:] for each in event["memories"]] for event in reversed(events)][-7:] == [
        *(["green"], ["blue"], ["green"], ["green"], ["green."], ["green", "green."], ["red"])
    ]


def test_a_verdict_is_refused_once_the_sides_have_changed_places(memory, clock, ids, connect):
    client, review = connect(memory), memory.reviews(kind="conflict")[0]
    clock.advance(days=1)
    memory.remember(memory.get(ids.old).text, scope="home", tags=["infra"])
    verdict = {"review": review.id, "verdict": "keep_older", "older": ids.old}
    assert (
        "now the newer" in client.post("/api/resolve_many", json={"verdicts": [verdict]}).json()["refused"][0]["error"]
    )
    assert memory.get(ids.old).status == memory.get(ids.new).status == "current"


def test_an_update_that_changes_nothing_offers_nothing_to_undo(memory, connect):
    id = memory.remember("Stays").id
    assert connect(memory).post("/api/update", json={"id": id, "text": "Stays"}).json() == {"id": id, "position": None}


def test_a_merged_id_still_gives_its_survivor_and_before_the_merge_its_own_curve(memory, clock, ids, connect):
    client, (twin,) = connect(memory), memory.list("home", status="merged")
    clock.advance(days=1)
    memory.touch(twin.id)
    assert read(client, "memory", id=twin.id)["memory"]["id"] == memory.get(twin.id).id != twin.id
    then = read(client, "memory", id=twin.id, position=memory.events(kind="merged")[0].position - 1)
    assert (then["curve"]["id"], then["curve"]["uses"], len(then["history"])) == (twin.id, [], 1)


def test_the_erase_preview_lists_every_memory_however_many(memory, connect):
    twins = [f"Backups{' ' * n}are kept for thirty days." for n in range(1, 26)]
    saved = memory.remember_many({"text": text, "tags": [f"t{n}"]} for n, text in enumerate(twins))
    memory.consolidate()
    preview = connect(memory, allow_erase=True).post("/api/erase", json={"id": saved[0].id}).json()
    assert [each["text"] for each in preview["memories"]] == twins


def test_a_ratings_history_adds_up_and_outlives_an_erased_debate(memory):
    first, *_ = debated(memory)
    memory.erase(first)
    changes = memory.decisions.rating_history("planner")
    assert [(each.debate.problem, each.right, each.opponents) for each in changes] == [
        ("", True, ()),
        ("Which cache?", False, ("critic",)),
        ("Which host?", True, ()),
    ]
    assert (changes[0].points, changes[0].elo, changes[2].points) == (16, 1216, 0)
    assert changes[-1].elo == memory.decisions.reliability("planner").elo
    assert memory.decisions.rating_history("nobody") == []
