from datetime import timedelta

import pytest

from ebbtide import RefusedError
from ebbtide.text.conflicts import conflict
from ebbtide.text.entities import entities_in
from ebbtide.text.statements import Statement
from ebbtide.text.wording import consolidated
from ebbtide.transfer import import_path

from support import START, kinds, texts

RESTATEMENTS = [
    ("The van is green", "the  van is green."),
    ("The van is green", "Van is Green"),
    ("The van is green", "THE VAN IS GREEN"),
    ("We don't ship on Sundays", "we do not ship on Sundays"),
    ("It’s late, so we can't go", "It is late so we cannot go"),
    ("Buy nails, glue and a saw", "Buy nails,glue, and the saw"),
    ("He moved to Lyon ( France ) .", "He moved to Lyon (France)"),
    ("I'm home", "i am home"),
    ("Go home now", "go home now"),
    ("Open at 40bar", "Open at 40 bar"),
]
DIFFERENT = [
    ("Valve 3 opens at 40 bar", "Valve 3 opens at 45 bar"),
    ("Valve 3 opens at 40 bar", "Valve 3 opens at 40 psi"),
    ("Mia is allergic to nuts", "Mia is not allergic to nuts"),
    ("Store it at -5 C", "Store it at 5 C"),
    ("Store it at -5 C", "Store it at - 5 C"),
    ("Ana owes Ben ten euros", "Ben owes Ana ten euros"),
    ("The laser draws 5 mW", "The laser draws 5 MW"),
    ("The limit is 10 Mb", "The limit is 10 mb"),
    ("The fuse takes 5 A today", "The fuse takes 5 today"),
    ("The dose is 1,5 ml", "The dose is 15 ml"),
    ("The price is 1,000", "The price is 1.000"),
    ("It costs $5", "It costs €5"),
    ("Keep x > 3", "Keep x < 3"),
    ("We write C++", "We write C"),
    ("The shop is open", "The shop was open"),
    ("The shop is open", "The shop is open?"),
    ("She takes vitamin A daily", "She takes vitamin daily"),
    ("Use plan a tomorrow", "Use plan tomorrow"),
    ("A few people came", "Few people came"),
    ("Send it to US", "Send it to us"),
    ("He sells Polish", "He sells polish"),
    ("Logs go to /var/Log", "Logs go to /var/log"),
    ("Run rm -r /tmp/x", "Run rm -r / tmp/x"),
    ("The password is Swordfish", "The password is swordfish"),
    ("No, dogs are allowed", "No dogs are allowed"),
    ("Blood type: A positive", "Blood type: positive"),
    ("Run git add .", "Run git add"),
    ("Sort by a,b", "Sort by b"),
    ("A beats B", "beats B"),
    ("Offsets 5, -3", "Offsets 5 -3"),
    ("Ana owns a third", "Ana owns the third"),
    ("The wifi key is Sunshine", "The wifi key is sunshine"),
    ("The link is 5 Mbits", "The link is 5 mbits"),
    ("The unlock word is Sunflower", "The unlock word is sunflower"),
    ("Logins are in the Users table", "Logins are in the users table"),
    ("The class is User", "The class is user"),
    ("We're late", "Were late"),
    ("if a:\n  b\n  c", "if a:\n  b\nc"),
]


def pair_up(memory, pairs):
    saved = memory.remember_many({"text": text, "scope": str(n)} for n, pair in enumerate(pairs) for text in pair)
    memory.consolidate()
    return [
        pair for n, pair in enumerate(pairs) if memory.get(saved[2 * n].id).id == memory.get(saved[2 * n + 1].id).id
    ]


def test_restatements_merge_and_nothing_else_does(memory):
    assert pair_up(memory, RESTATEMENTS + DIFFERENT) == RESTATEMENTS


@pytest.mark.parametrize("differs", [{"author": "bo"}, {"conversation": "2"}, {"at": START + timedelta(days=1)}])
def test_the_same_words_on_another_occasion_do_not_merge(memory, differs):
    memory.remember("I took the pill", at=START)
    memory.remember("I took the pill.", **({"at": START} | differs))
    assert not {"merged", "asked"} & set(memory.consolidate().counts)


def test_a_merge_keeps_tags_entities_uses_and_links(memory):
    first = memory.remember("The van is green", tags=["fleet"], entities=["Van 1"], metadata={"a": 1})
    twin = memory.remember(
        "the van is green.", tags=["paint"], entities=["RAL 6018"], importance=0.9, metadata={"b": 2}
    )
    garage = memory.remember("Garage bill")
    memory.relate(garage.id, twin.id, "pays for")
    memory.touch(first.id)
    memory.touch(twin.id)
    memory.consolidate()
    record = memory.get(twin.id)
    assert (record.id, record.uses, record.importance, record.metadata) == (first.id, 2, 0.9, {"a": 1, "b": 2})
    assert (record.tags, record.entities) == (("fleet", "paint"), ("Van 1", "RAL 6018"))
    assert [(link.target, link.type) for link in memory.links(garage.id)] == [(first.id, "pays for")]
    assert [hit.id for hit in memory.recall("van", tags=["paint"])] == [first.id]
    assert memory.remember("the van is green.").id == first.id
    memory.update(first.id, tags=["only"], text="The van is sold")
    assert memory.get(twin.id).tags == ("only",)
    assert not memory.remember("the van is green.").repeat


def test_a_superseded_fact_leaves_recall_and_stays_in_history(memory, clock):
    ghent = memory.remember("The depot is in Ghent")
    clock.advance(days=90)
    lille = memory.remember("The depot is in Lille", supersedes=ghent.id)
    assert texts(memory.recall("depot")) == ["The depot is in Lille"]
    assert texts(memory.as_of(START + timedelta(days=30)).recall("depot")) == ["The depot is in Ghent"]
    assert (memory.get(ghent.id).status, memory.get(ghent.id).superseded_by) == ("superseded", lille.id)
    again = memory.remember("The depot is in Ghent", supersedes=lille.id)
    memory.consolidate()
    assert [hit.id for hit in memory.recall("depot")] == [again.id] != [ghent.id]
    with pytest.raises(RefusedError, match="scope"):
        memory.remember("Elsewhere", scope="other", supersedes=again.id)


@pytest.fixture(params=["with vectors", "without"])
def gate(request, open_memory, clock):
    memory = open_memory(**({"embedder": None} if request.param == "without" else {}))
    older = memory.remember("The gate is open on Sundays", tags=["yard"])
    clock.advance(hours=1)
    newer = memory.remember("The gate is shut on Sundays", tags=["rota"])
    assert [(each.id, each.relation) for each in newer.similar] == [(older.id, "conflict")]
    memory.consolidate()
    return memory, older, newer


def test_a_conflict_shows_both_with_the_newer_first(gate):
    memory, older, newer = gate
    hits = memory.recall("is the gate open on Sundays")
    assert [(hit.id, hit.conflicts) for hit in hits] == [(newer.id, (older.id,)), (older.id, (newer.id,))]
    assert "contradicts" in [link.type for link in memory.links(older.id)]


def test_asking_for_the_differing_word_puts_its_memory_first(gate):
    memory, older, newer = gate
    assert [hit.id for hit in memory.recall("open")] == [older.id, newer.id]
    assert [hit.id for hit in memory.recall("are we open?")] == [newer.id, older.id]


@pytest.mark.parametrize(("versions", "passes_between"), [(7, False), (20, True)])
def test_the_latest_of_many_versions_in_one_day_comes_first(memory, versions, passes_between):
    for port in range(8080, 8080 + versions):
        memory.remember(f"The API runs on port {port}")
        if passes_between:
            memory.consolidate()
    memory.consolidate()
    assert texts(memory.recall("is the API on port 8080", limit=1)) == [f"The API runs on port {port}"]


def test_a_run_of_readings_is_no_conflict(memory):
    memory.remember_many({"text": f"The boiler reads {n} degrees"} for n in range(40, 70))
    assert memory.consolidate().reviews == 0


def test_a_reworded_memory_is_the_latest_word(gate, clock):
    memory, older, _ = gate
    clock.advance(hours=1)
    memory.update(older.id, text="The gate is guarded on Sundays")
    memory.consolidate()
    memory.resolve(memory.reviews()[0].id, "supersede")
    assert texts(memory.list()) == ["The gate is guarded on Sundays"]


def test_an_echo_in_many_wordings_is_not_promoted(memory):
    for text in ("The bus is red", "the bus is red", "The bus is red.", "the bus is red.", "Bus is red") * 2:
        memory.remember(text)
    memory.consolidate()
    assert [(each.tier, each.uses) for each in memory.list()] == [("short_term", 5)]


def test_a_brief_gives_the_newer_rival_first_even_if_the_older_is_pinned(gate):
    memory, older, _ = gate
    memory.update(older.id, pinned=True)
    first, second = memory.brief().splitlines()
    assert "shut" in first and first.endswith("disputed)")
    assert "open" in second and second.endswith("disputed by a newer one)")


@pytest.mark.parametrize("embedder", ["default", None])
def test_a_value_of_several_words_is_one_value(open_memory, embedder):
    pairs = [
        ("Lunch is at 12:30", "Lunch is at 13:00"),
        ("Python version is 3.9.18", "Python version is 3.12.1"),
        ("Database host is 10.0.0.5", "Database host is 192.168.1.20"),
        ("Timezone is Europe/Berlin", "Timezone is America/Chicago"),
        ("User's address is 12 Oak Street", "User's address is 98 Elm Road"),
    ]
    memory = open_memory(**({} if embedder else {"embedder": None}))
    for older, newer in pairs:
        memory.remember(older)
        assert [(each.text, each.relation) for each in memory.remember(newer).similar] == [(older, "conflict")]
    memory.consolidate()
    assert {tuple(texts(review.memories)) for review in memory.reviews(kind="conflict")} == set(pairs)


@pytest.mark.parametrize(
    ("first", "second", "conflicts"),
    [
        ("Team > Alice", "Team > Bob", 0),
        ("Alice", "Team > alice", 1),
        ("Alice", None, 1),
        ("2026-03-01", "2026-06-01", 1),
        ("2026-03-01", "Alice", 1),
        ("Alice > 2026-03-01", "Bob > 2026-06-01", 0),
        ("staging", "production", 0),
    ],
)
def test_notes_under_different_headings_do_not_conflict(memory, first, second, conflicts):
    for number, place in ((4411, first), (5522, second)):
        memory.remember(f"Phone extension is {number}", context=place, conversation=place, scope="headings")
        memory.remember(f"Phone extension is {number}", context=place, scope="labels")
        memory.remember(f"Phone extension is {number}", context=f"came up while we discussed {place}", scope="remarks")
    memory.consolidate()
    found = [len(memory.reviews(scope, kind="conflict")) for scope in ("headings", "labels", "remarks")]
    assert found == [conflicts, conflicts, 1]


@pytest.mark.parametrize(("names", "conflicts"), [(("heron", "egret"), 0), (("2026-03-01", "2026-06-01"), 1)])
def test_one_heading_in_two_notes_is_two_subjects_unless_they_are_a_diary(memory, tmp_path, names, conflicts):
    (notes := tmp_path / "notes").mkdir()
    for name, port in zip(names, (8080, 9090), strict=True):
        (notes / f"{name}.md").write_text(f"# Setup\n\nThe server listens on port {port}\n")
    import_path(memory, notes)
    assert memory.consolidate().reviews == conflicts


def test_a_fact_that_is_called_current_comes_before_the_one_it_replaces(open_memory, clock):
    memory = open_memory(embedder=None)
    older = memory.remember("My favourite editor is Kate")
    clock.advance(minutes=3)
    newer = memory.remember("My current favourite editor is Helix")
    memory.consolidate()
    assert [hit.id for hit in memory.recall("what is my favourite editor")] == [newer.id, older.id]


@pytest.mark.parametrize(
    ("template", "words", "reviews"),
    [
        ("Staff sort, weigh, label, wrap, seal, stack and ship each parcel from the {} depot", ("big", "large"), 1),
        (
            "The van to {} is loaded with paper, ink, glue, card, string, tape, chalk, foil and wax",
            ("Metz", "Bern"),
            0,
        ),
        ("```\nship --sort --weigh --label --wrap --seal --stack --insure --track --sign {}\n```", ("box", "crate"), 0),
    ],
)
def test_code_and_texts_with_other_names_are_no_duplicates(open_memory, template, words, reviews):
    memory = open_memory(embedder=None)
    memory.remember_many({"text": template.format(word)} for word in words)
    memory.consolidate()
    assert [review.kind for review in memory.reviews()] == ["duplicate"] * reviews


def test_with_the_actors_at_work_a_conflict_shows_in_the_very_next_recall(open_memory):
    memory = open_memory(background=True)
    older = memory.remember("The gate is open on Sundays", importance=0.9)
    newer = memory.remember("The gate is shut on Sundays")
    hits = memory.recall("is the gate open on Sundays")
    assert [(hit.id, hit.conflicts) for hit in hits] == [(newer.id, (older.id,)), (older.id, (newer.id,))]


def test_a_supersession_is_safe_to_retry(memory):
    old = memory.remember("The chair is Ana")
    first, again = (memory.remember("The chair is Bea", supersedes=old.id) for _ in range(2))
    assert (again.id, again.repeat, len(memory.events(kind="superseded"))) == (first.id, True, 1)
    with pytest.raises(RefusedError, match="superseded"):
        memory.remember("The chair is Cy", supersedes=old.id)


def test_a_long_report_leaves_out_links_and_clusters_first(memory, monkeypatch):
    monkeypatch.setattr("ebbtide._reports._MOST_DECISIONS", 2)
    memory.remember_many({"text": f"The van is {colour}"} for colour in ("green", "Green.", "green and clean"))
    memory.remember("Wash the van", pinned=True)
    report = memory.consolidate()
    assert kinds(report.decisions) == ["merged", "promoted"] and sum(report.counts.values()) > 2


@pytest.mark.parametrize(
    ("verdict", "left"),
    [
        ("supersede", ["The gate is shut on Sundays"]),
        ("merge", ["The gate is open on Sundays\n\nThe gate is shut on Sundays"]),
        ("keep", ["The gate is shut on Sundays", "The gate is open on Sundays"]),
        ("dismiss", ["The gate is shut on Sundays", "The gate is open on Sundays"]),
    ],
)
def test_a_verdict_settles_a_question_for_good(gate, verdict, left):
    memory, older, _ = gate
    (review,) = memory.reviews()
    memory.resolve(review.id, verdict)
    memory.set_policy({"cluster": {"max_members": 11}})  # every actor looks at everything again
    memory.consolidate()
    assert (texts(memory.list()), memory.reviews()) == (left, [])
    assert not any(record.conflicts for record in memory.list())
    if verdict == "merge":
        whole = memory.get(older.id)
        assert set(whole.tags) == {"yard", "rota"}
        assert [link.type for link in memory.links(whole.id)].count("consolidated_from") == 2
    with pytest.raises(RefusedError, match="settled"):
        memory.resolve(review.id, "keep")


@pytest.mark.parametrize("again", ["The gate is open on Sundays", "the gate is open on Sundays."])
def test_a_fact_that_is_said_again_is_the_newer(gate, clock, again):
    memory, older, newer = gate
    memory.recall("gate")  # the day's use is spent
    clock.advance(hours=1)
    memory.remember(again)
    memory.consolidate()
    assert [hit.id for hit in memory.recall("gate shut")] == [older.id, newer.id]
    memory.resolve(memory.reviews()[0].id, "supersede")
    assert texts(memory.list()) == ["The gate is open on Sundays"]


def test_answering_reviews_in_any_order_leaves_only_the_latest_version(memory, clock):
    for town in ("Ghent", "Lille", "Porto", "Metz", "Bern", "Graz", "Lund"):
        memory.remember(f"The depot is in {town}")
        clock.advance(days=1)
    while memory.consolidate().reviews:
        memory.resolve(memory.reviews()[0].id, "supersede")
    assert texts(memory.list()) == ["The depot is in Lund"]


def test_undoing_an_edit_puts_the_questions_back_as_they_were(gate):
    memory, older, newer = gate
    memory.undo(memory.update(older.id, text="Our cat is called Miso").position)
    memory.consolidate()
    assert (len(memory.reviews()), memory.get(newer.id).conflicts) == (1, (older.id,))
    edit = memory.update(memory.remember("A note").id, text="The gate is locked on Sundays")
    memory.consolidate()
    memory.undo(edit.position)
    assert [texts(review.memories) for review in memory.reviews()] == [
        [memory.get(each.id).text for each in (older, newer)]
    ]


def test_an_edit_ends_a_conflict(gate):
    memory, older, newer = gate
    memory.update(older.id, text="Ask the porter about deliveries")
    assert (memory.reviews(), memory.get(newer.id).conflicts) == ([], ())


def test_reviews_come_by_worth_with_fading_memories_last(memory, clock):
    memory.remember("lightly faded")
    clock.advance(days=-2)
    memory.remember("well faded")
    clock.advance(days=9)
    for text, importance in (
        ("Bay 1 takes 4 tonnes", 0.1),
        ("Bay 1 takes 6 tonnes", 0.1),
        ("Mia is in", 0.9),
        ("Mia is not in", 0.9),
    ):
        memory.remember(text, importance=importance)
    memory.consolidate()
    reviews = memory.reviews()
    assert [review.memories[0].text for review in reviews] == [
        "Mia is in",
        "Bay 1 takes 4 tonnes",
        "well faded",
        "lightly faded",
    ]
    memory.resolve(reviews[2].id, "keep")
    memory.resolve(reviews[3].id, "dismiss")
    assert memory.reviews(kind="fading") == []
    assert [memory.get(review.memories[0].id).uses for review in reviews[2:]] == [1, 0]


def test_a_judge_is_asked_once_and_its_verdict_is_an_event(open_memory):
    class Judge:
        name = "rule"

        def __init__(self):
            self.asked = []

        def judge(self, kind, older, newer):
            self.asked.append((kind, older.text))
            return "supersede" if "depot" in older.text else None

    judge = Judge()
    memory = open_memory(judge=judge)
    memory.remember_many(
        {"text": t} for t in ("The depot is in Ghent", "The depot is in Lille", "Mia is in", "Mia is not in")
    )
    assert kinds(memory.consolidate().decisions).count("answered") == 2
    digest = memory.digest()
    memory.close()
    memory = open_memory(judge=judge)
    memory.consolidate()
    assert (len(judge.asked), memory.digest()) == (2, digest)
    assert texts(memory.recall("depot", record=False)) == ["The depot is in Lille"]
    assert [event.origin for event in memory.events(kind="superseded")] == ["judge:rule"]
    assert [review.memories[0].text for review in memory.reviews()] == ["Mia is in"]


@pytest.mark.parametrize(
    ("first", "second", "how"),
    [
        ("The database listens on port 5432", "The database listens on port 5433", "value"),
        ("Ana likes olives", "Ana doesn't like olives", "polarity"),
        ("Ana has a car", "Ana doesn't have a car", "polarity"),
        ("Always deploy on Fridays", "Never deploy on Fridays", "polarity"),
        ("Deadline: Friday", "Deadline: Monday", "value"),
        ("MAX_RETRIES=3", "MAX_RETRIES=5", "value"),
        ("Take 5 mg daily", "Take 50 mg daily", "value"),
        ("Ana reports to Ben", "Ben reports to Ana", "swap"),
        ("Ana likes olives", "Ben likes olives", None),
        ("Room 12 has a projector", "Room 14 has a projector", None),
        ("Ana likes olives", "Ana likes olives and figs", None),
        ("Ana likes olives", "Ana likes figs", None),
        ("Ana likes olives", "Ana loves olives", None),
        ("Ana likes olives", "Ana hates olives", "value"),
        ("Ana is allergic to nuts", "Ana is allergic to penicillin", None),
        ("Ana has a cat", "Ana has a dog", None),
        ("Ana has blue eyes", "Ana has brown eyes", "value"),
        ("Ana owns 2 vans", "Ana owns 3 vans", "value"),
        ("Ana likes dark mode", "Ana likes light mode", "value"),
        ("We order 40 bags a week", "We order 60 bags a week", "value"),
        ("Never commit secrets", "Never commit node_modules", None),
        ("Do not log passwords", "Do not log tokens", None),
        ("Remember to call Mum", "Remember to call Dad", None),
        ("Always use tabs here", "Always use spaces here", "value"),
        ("The door code is 1234", "The new door code is 9876", "value"),
        ("The door code is 1234", "Correction: the door code is 9876", "value"),
        ("The door code is 1234", "The door code has changed to 9876", "value"),
        ("The door code is 1234", "The door code changed to 1234", None),
        ("Standup is at 9:30", "Standup moved to 10:00", "value"),
        ("Ana lives in Ghent", "Ana moved to Lille", "value"),
        ("Rent is £1,450 a month", "Rent went up to £1,600 a month", "value"),
        ("Priya is my manager", "Dan is my manager", "value"),
        ("Priya is my friend", "Dan is my friend", None),
        ("Ana lives in Ghent", "Ana lives in Lille", "value"),
        ("Fixed bug #412 in the parser", "Fixed bug #518 in the parser", None),
        # Words that only say that the fact holds now.
        ("My favourite editor is Kate", "My current favourite editor is Helix", "value"),
        ("Her phone is a Pixel", "Her new phone is a Fairphone", "value"),
        ("I live in Ghent", "These days I live in Lille", "value"),
        ("Kate is my current editor", "Helix is my current editor", "value"),
        ("The current is 5 amps", "The current is 3 amps", "value"),
        ("My favourite editor is Kate", "My current favourite editor is Kate", None),
        # Code, tables and links.
        ("```sh\npip install heron\n```", "```sh\npip install egret\n```", None),
        ("| Plan | Seats |\n|---|---|\n| Pro | 5 |", "| Plan | Seats |\n|---|---|\n| Pro | 9 |", None),
        ("<!-- added in release 4\n-->", "<!-- added in release 5\n-->", None),
        ("1. [Set up Heron](#heron)", "1. [Set up Egret](#egret)", None),
        ("Changes in release 4:", "Changes in release 5:", None),
        ("The port is 80.\n```\nserve\n```", "The port is 81.\n```\nserve\n```", "value"),
        ("Ana reports to [Ben](ben.md)", "Ana reports to [Cy](cy.md)", "value"),
        ("The default branch is `main`", "The default branch is `trunk`", "value"),
        # Two predicates about one thing, and one predicate about two things.
        ("Room 204 has a projector", "Room 204 seats twelve", None),
        ("Bay 3 is empty", "Bay 3 was swept", None),
        ("The quota for staff is 50 GB", "The quota for guests is 50 GB", None),
        ("Cold room 2 is set to 4 degrees", "Cold room 3 is set to 4 degrees", None),
        ("We owe the baker £90", "We owe the florist £90", None),
        # Words whose order says nothing.
        ("Ana and Ben run the shop", "Ben and Ana run the shop", None),
        ("Buy nails, glue, tape and a saw", "Buy tape, glue, nails and a saw", None),
        ("We sell red wine and white wine", "We sell white wine and red wine", None),
        ("The fair opens on 15 May", "The fair opens on May 15", None),
        ("Ana cooks and Ben cleans", "Ben cooks and Ana cleans", "swap"),
        # The same values in other words.
        ("The talk starts at 9", "The talk begins at 9", None),
        ("The firm was founded by Ana", "The firm was established by Ana", None),
        ("Backups are stored in Ghent", "Backups are kept in Ghent", None),
        ("The gate is shut on Sundays", "The gate is closed on Sundays", None),
        ("The van is in the town centre", "The van is in the town center", None),
        ("The van has 3 seats", "The van has three seats", None),
        ("Ana works at the mill", "Ana works for the mill", None),
        (
            "The flood was the theme of a talk at the town hall",
            "The flood was the topic of a talk at the town hall",
            None,
        ),
        # Values that are neither numbers nor names.
        ("The plan was approved by Ana", "The plan was rejected by Ana", "value"),
        ("The alarm is on at night", "The alarm is off at night", "value"),
        ("The form is signed", "The form is unsigned", "value"),
        ("The van is green", "The van is white", "value"),
        (
            "The shop uses sqlite for its stock and its till",
            "The shop uses postgres for its stock and its till",
            "value",
        ),
        ("A card lapses after two years without a loan", "A card lapses after five years without a loan", "value"),
        ("我住在北京", "我住在上海", "value"),
    ],
)
def test_a_conflict_is_one_fact_with_another_value(first, second, how):
    one, other = Statement(first), Statement(second)
    assert conflict(one, other) == conflict(other, one) == how


def test_a_consolidated_text_keeps_each_statement_once():
    assert consolidated(["Bins go out on Monday. Lock the gate.", "Lock the gate. Feed the cat."]) == (
        "Bins go out on Monday. Lock the gate.\n\nFeed the cat."
    )


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Ask Zoë Müller about HER-12.", {"HER-12", "Zoë Müller"}),
        ("Alice moved max_retries to /etc/app/config.yaml", {"Alice", "max_retries", "/etc/app/config.yaml"}),
        ("See\nhttps://example.org/a?b=1, then call getUser", {"https://example.org/a?b=1", "getUser"}),
        ("The van is green. Wash it often, and/or wax it.", set()),
    ],
)
def test_entities_are_found_by_their_shape(text, found):
    assert set(entities_in(text)) == found
