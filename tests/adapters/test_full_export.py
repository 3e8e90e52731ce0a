import json
from collections import defaultdict

from ebbtide.transfer import export_path, import_path

from support import kinds, texts
from support.cli import run


def fill(memory, scope):
    """Every kind of thing, each with a word of its own."""
    home = memory.remember(f"{scope} lives in Oslo", scope=scope, metadata={"flat": f"{scope}-first"}, source="form").id
    memory.update(home, text=f"{scope} lives in Rome", metadata={"flat": f"{scope}-second"})
    memory.remember(f"{scope} keeps bees", scope=scope, pinned=True)
    memory.remember(f"{scope} keeps bees.", scope=scope)
    memory.forget(memory.remember(f"{scope} was forgotten", scope=scope).id)
    memory.erase(memory.remember(f"{scope} was destroyed", scope=scope).id)
    memory.tasks.add(f"Phone {scope}", scope=scope)
    debate = memory.decisions.open(f"Refund {scope}?", scope=scope).id
    memory.decisions.argue(debate, f"{scope}-agent", f"{scope} paid twice", position="yes")


def test_it_holds_everything_about_one_scope_and_nothing_of_another(memory, open_memory, tmp_path):
    for scope in ("quince", "medlar"):
        fill(memory, scope)
    memory.consolidate()
    memory.recall("bees", scope=["quince", "medlar"])
    path = tmp_path / "quince.jsonl"
    assert export_path(memory, path, format="full", scope="quince") == 3
    text, about = path.read_text(), defaultdict(list)
    for row in map(json.loads, text.splitlines()):
        about[row.get("about", "memory")].append(row.get("data", row))

    versions = [(each["text"].removeprefix("quince "), each["metadata"].get("flat")) for each in about["version"]]
    assert versions[:2] == [("lives in Oslo", "quince-first"), ("lives in Rome", "quince-second")]
    assert [text for text, _ in versions[2:]] == ["keeps bees", "keeps bees.", "was forgotten"]
    assert [event["kind"] for event in about["event"]] == kinds(memory.events(scope="quince"))
    assert {"merged", "promoted"} <= {event["kind"] for event in about["event"] if event["reason"]}
    assert about["task"][0]["title"] == "Phone quince" and about["rating"][0]["agent_id"] == "quince-agent"
    assert "quince paid twice" in json.dumps(about["debate"])
    assert "destroyed" not in text and "medlar" not in text
    assert not any(record.id in text for record in memory.list("medlar", status=None))

    assert run("export", "--store", memory.path, "--scope", "quince", "--format", "full").stdout.count("\n") == len(
        text.splitlines()
    )
    copy = open_memory("copy")
    assert import_path(copy, path).ok and texts(copy.list("quince")) == texts(memory.list("quince"))
    assert len(copy.list(None, status=None)) == 3


def test_without_a_scope_it_holds_the_whole_log(memory, tmp_path):
    fill(memory, "quince")
    export_path(memory, tmp_path / "all.jsonl", format="full")
    text = (tmp_path / "all.jsonl").read_text()
    assert text.count('{"about":"event"') == memory.position and "Phone quince" in text
