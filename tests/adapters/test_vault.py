import json
import random
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from ruamel.yaml import YAML

from ebbtide import EbbtideError, InvalidInputError
from ebbtide.adapters.vault import folder as note_folder
from ebbtide.adapters.vault import notes

from support import run_cli, wait_for


@pytest.fixture
def vault(tmp_path):
    return tmp_path / "vault"


@pytest.fixture
def memory(open_memory, vault):
    return open_memory(vault=vault)


def promoted(memory, text, **fields):
    id = memory.remember(text, pinned=True, **fields).id
    memory.consolidate(actors="promote")
    return id


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def note_of(vault, id):
    (path,) = vault.glob(f"*{id}.md")
    return path


def parsed(path):
    front, body = path.read_text().removeprefix("---\n").split("\n---\n", 1)
    return yaml.safe_load(front), body


def noted(vault):
    return {parsed(path)[0]["id"] for path in vault.glob("*.md")}


def wikilinks(path):
    return re.findall(r"\[\[(.*?)\]\]", parsed(path)[1].partition("## Links")[2])


def holding(folder, word):
    return [name for name, raw in contents(folder).items() if word in name or word.encode() in raw]


def test_only_long_term_memories_become_notes_with_front_matter_and_wikilinks(memory, vault):
    passing = memory.remember("A blue umbrella was left behind").id
    kiln = promoted(memory, "The kiln fires on Mondays", tags=["night shift", "2026", "a/b"], context="x: 'y'\n---\nz")
    glaze = promoted(memory, "Glaze needs a day to dry")
    memory.relate(glaze, kiln, "precedes")
    memory.relate(passing, kiln)
    memory.settle()
    assert noted(vault) == {kiln, glaze}
    front, body = parsed(vault / f"The kiln fires on Mondays {kiln}.md")
    assert (front["tags"], front["context"]) == (["night-shift", "_2026", "a/b"], "x: 'y'\n---\nz")
    assert body == f"\nThe kiln fires on Mondays\n\n## Links\n\n- precedes ← [[Glaze needs a day to dry {glaze}]]\n"
    assert wikilinks(note_of(vault, glaze)) == [note_of(vault, kiln).stem]


@pytest.mark.parametrize(
    "text", ["../../up", "/abs", ".hidden", "CON.txt", "a]]b|c#d^", "???", "鍵" * 300, "x\0y\nz", "---\nid: 1\n---"]
)
def test_any_text_gets_a_safe_name_and_stays_whole(memory, vault, text):
    id = promoted(memory, text)
    (path,) = vault.iterdir()
    assert re.fullmatch(r'(?!\.|CON\.)[^<>:"/\\|?*#^\[\]\0\n]{1,100}\.md', path.name)
    assert len(path.name.encode()) < 128
    assert (parsed(path)[0]["id"], parsed(path)[1]) == (id, f"\n{text}\n")


def test_notes_appear_without_being_waited_for(open_memory, vault):
    id = open_memory(vault=vault, background=True).remember("Keep the dock clear", pinned=True).id
    wait_for(lambda: list(vault.glob(f"*{id}.md")))


def test_notes_follow_an_edit_a_forget_a_supersession_and_their_undoing(memory, vault):
    depot, van = promoted(memory, "The depot is in Ghent"), promoted(memory, "Vans load at dawn")
    memory.relate(van, depot)
    memory.settle()
    before = contents(vault)
    changes = [
        (lambda: memory.update(depot, text="The depot is in Lille"), [f"The depot is in Lille {depot}"]),
        (lambda: memory.forget(depot), []),
        (lambda: memory.remember("The depot has closed", supersedes=depot), []),
    ]
    for change, links in changes:
        change()
        position = memory.position
        memory.settle()
        assert holding(vault, "Ghent") == []
        assert wikilinks(note_of(vault, van)) == links
        memory.undo(position)
        memory.settle()
        assert contents(vault) == before


def test_a_merge_leaves_one_note_that_the_links_lead_to(memory, vault):
    first, twin = promoted(memory, "The van is green.", tags=["a"]), promoted(memory, "the van is green", tags=["b"])
    paint = promoted(memory, "Paint is cheap")
    memory.relate(paint, twin)
    memory.consolidate(actors="merge")
    assert noted(vault) == {first, paint}
    assert parsed(note_of(vault, first))[0]["tags"] == ["a", "b"]
    assert wikilinks(note_of(vault, paint)) == [note_of(vault, first).stem]


def test_an_edited_note_is_never_overwritten_or_removed(memory, vault):
    id, other = promoted(memory, "The depot is in Ghent"), promoted(memory, "Vans load at dawn")
    memory.relate(other, id)
    memory.settle()
    path = note_of(vault, id)
    path.write_text(mine := path.read_text() + "My own remark.\n")
    memory.update(id, text="The depot is in Lille")
    memory.settle()
    assert wikilinks(note_of(vault, other)) == [path.stem]
    assert json.loads(run_cli("vault", "--store", memory.path, "--json").stdout)["edited"] == [path.name]
    memory.forget(id)
    memory.settle()
    assert note_of(vault, id).read_text() == mine
    for preview in (True, False):
        assert any(str(path) in note for note in memory.erase(id, preview=preview).unreached)
    assert path.read_text() == mine


def test_other_line_ends_are_not_an_edit(memory, vault):
    id = promoted(memory, "The depot is in Ghent")
    path = note_of(vault, id)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    memory.erase(id)
    assert contents(vault) == {}


def test_lost_notes_come_back_and_other_files_stay(memory, open_memory, vault):
    id, _ = promoted(memory, "The kiln fires on Mondays"), promoted(memory, "Glaze needs a day to dry")
    before = contents(vault)
    note_of(vault, id).unlink()
    (vault / "diary.md").write_text("Mine.")
    memory.settle()
    assert contents(vault) == before | {"diary.md": b"Mine."}
    memory.close()
    shutil.rmtree(vault)
    assert "notes of 2 memories" in run_cli("vault", "--store", memory.path).stdout
    assert contents(vault) == before


@pytest.mark.parametrize("told_of_the_vault", [True, False])
def test_an_erase_takes_the_note_its_copies_and_every_title_that_quotes_it(
    memory, open_memory, vault, told_of_the_vault
):
    secret = promoted(memory, "plumtrellis is the locker word")
    promoted(memory, "plumtrellis is the locker word.")
    other = promoted(memory, "Lockers are on the left")
    memory.relate(other, secret)
    memory.consolidate(actors="merge")
    (vault / ".trash").mkdir()
    shutil.copy(note_of(vault, secret), vault / ".trash" / "renamed.md")
    (vault / f".{note_of(vault, secret).name}.partial").write_text("---\nid")
    assert len(holding(vault, "plumtrellis")) == 4
    memory.close()
    eraser = open_memory(vault=vault if told_of_the_vault else None)
    assert len(eraser.erase(secret, preview=True).unreached) == len(eraser.erase(secret).unreached) == 1
    assert holding(vault, "plumtrellis") == []
    eraser.close()
    assert holding(eraser.path, "plumtrellis") == []
    assert list(contents(vault)) == [f"Lockers are on the left {other}.md"]
    assert json.loads(run_cli("vault", "--store", eraser.path, "--json").stdout)["edited"] == []


def test_an_erase_reaches_a_vault_that_was_begun_after_this_process_opened(open_memory, vault):
    eraser = open_memory()
    with open_memory(vault=vault) as other:
        id = promoted(other, "plumtrellis is the locker word")
    eraser.erase(id)
    assert contents(vault) == {}


def test_without_the_setting_no_note_is_written_until_it_is_back(memory, open_memory, vault):
    first = promoted(memory, "The kiln fires on Mondays")
    memory.close()
    with open_memory() as untold:
        second = promoted(untold, "Glaze needs a day to dry")
    assert noted(vault) == {first}
    open_memory(vault=vault).settle()
    assert noted(vault) == {first, second}


def test_an_erase_reaches_an_earlier_vault_and_names_one_that_is_away(memory, open_memory, vault, tmp_path):
    id = promoted(memory, "plumtrellis is the locker word")
    memory.close()
    away = vault.rename(tmp_path / "away")
    with open_memory(vault=tmp_path / "second") as moved:
        assert any(str(vault) in note for note in moved.erase(id).unreached)
    away.rename(vault)
    open_memory().settle()
    assert contents(vault) == contents(tmp_path / "second") == {}


def test_the_stores_record_of_the_vault_is_only_positions(memory, vault):
    promoted(memory, "The kiln fires on Mondays")
    expected = {"written": memory.position, "purged": 0, "stamp": vault.stat().st_mtime_ns}
    assert json.loads((memory.path / "vault.json").read_text()) == {str(vault.resolve()): expected}


def test_two_stores_share_a_folder(memory, open_memory, vault):
    other = open_memory("other", vault=vault)
    mine, theirs = promoted(memory, "Rope"), promoted(other, "Tar")
    assert noted(vault) == {mine, theirs}
    memory.erase_scope("default")
    assert noted(vault) == {theirs}


def test_following_looks_only_at_what_is_new(memory, open_memory, vault, monkeypatch):
    ids = [saved.id for saved in memory.remember_many({"text": f"Rule {n}", "pinned": True} for n in range(30))]
    memory.consolidate(actors="promote")
    memory.close()
    rendered, listed, render, list_names = [], [], notes.rendered, note_folder.os.listdir
    monkeypatch.setattr(notes, "rendered", lambda record, *rest: rendered.append(record.id) or render(record, *rest))
    monkeypatch.setattr(note_folder.os, "listdir", lambda folder: listed.append(folder) or list_names(folder))
    again = open_memory(vault=vault)
    again.touch(ids[0])
    again.remember("A passing remark")
    again.settle()
    assert (rendered, vault in listed) == ([], False)
    again.update(ids[1], tags=["new"])
    again.settle()
    assert rendered == [ids[1]]


def test_a_file_is_refused_as_a_vault(open_memory, vault):
    vault.write_text("Mine.")
    with pytest.raises(InvalidInputError, match="is a file"):
        open_memory(vault=vault)


def test_a_vault_that_cannot_be_written_costs_a_warning_and_catches_up(open_memory, tmp_path):
    (blocker := tmp_path / "drive").write_text("")
    memory = open_memory(vault=blocker / "vault")
    id = promoted(memory, "The kiln fires on Mondays")
    assert "vault" in memory.stats().problems
    blocker.unlink()
    memory.settle()
    assert noted(blocker / "vault") == {id}


@pytest.mark.parametrize("seed", range(3))
def test_following_any_history_gives_the_same_notes_as_building_afresh(memory, open_memory, vault, tmp_path, seed):
    rng, ids = random.Random(seed), [promoted(memory, "Dock is open")]

    def text():
        return f"{rng.choice(['Dock', 'dock', 'Van', 'Kiln'])} is {rng.choice(['open', 'shut'])}{rng.choice(['', '.'])}"

    def resolve():
        for review in memory.reviews(limit=1):
            memory.resolve(review.id, rng.choice(review.verdicts))

    steps = [
        lambda: ids.append(memory.remember(text(), pinned=rng.random() < 0.7, tags=[rng.choice("abc")]).id),
        lambda: ids.append(promoted(memory, text(), supersedes=rng.choice([None, None, *ids[-1:]]))),
        lambda: memory.update(rng.choice(ids), text=text()),
        lambda: memory.relate(rng.choice(ids), rng.choice(ids), rng.choice(["causes", "related"])),
        lambda: memory.undo(rng.randint(max(memory.position - 8, 1), memory.position)),
        lambda: (memory.forget if rng.random() < 0.6 else memory.erase)(rng.choice(ids)),
        memory.consolidate,
        resolve,
    ]
    for step in range(90):
        try:
            rng.choice(steps)()
        except EbbtideError:
            continue
        memory.settle()
        if step % 15 == 14:
            open_memory(vault=tmp_path / f"fresh{step}").close()
            assert contents(vault) == contents(tmp_path / f"fresh{step}")


def test_several_processes_follow_at_once(memory, vault):
    program = (
        "import sys; from ebbtide import Memory\n"
        "with Memory.open(sys.argv[1], vault=sys.argv[2], background=False, embedder=None) as memory:\n"
        "    for n in range(8):\n"
        "        id = memory.remember(f'Draft {n} of {sys.argv[3]}', pinned=True).id\n"
        "        memory.consolidate(actors='promote')\n"
        "        memory.erase(id) if n % 2 else memory.update(id, text=f'Rule {n} of {sys.argv[3]}')\n"
    )
    commands = ([sys.executable, "-c", program, memory.path, vault, name] for name in ("north", "south"))
    for child in [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for command in commands]:
        assert (child.communicate(timeout=120)[1], child.returncode) == ("", 0)
    assert sorted(contents(vault)) == sorted(f"{record.text} {record.id}.md" for record in memory.list())
    assert len(contents(vault)) == 8


@pytest.mark.parametrize("version", [(1, 1), (1, 2)])
def test_labels_stay_strings_for_readers_of_either_version_of_yaml(memory, vault, version):
    tags = ["1e3", "1E-3", "-1e3", "0o17", "0x1F", "-089", "1_0e3", "null", "no", "y", "N", "2026-03-01"]
    entities = ["089", "1.5e3", "+.5", "-.5e1", ".inf", "1:30", "one\u2028two", "one\x85two", "one\u2029 two"]
    id = promoted(memory, "The kiln fires on Mondays", tags=tags, entities=entities, scope="12e4", author="0o7")
    front = note_of(vault, id).read_text().split("---\n")[1]
    found = YAML(typ="safe", pure=True).load(f"%YAML {version[0]}.{version[1]}\n---\n{front}")
    assert [found[name] for name in ("tags", "entities", "scope", "author")] == [tags, entities, "12e4", "0o7"]
    assert front.splitlines() == front.split("\n")[:-1]  # the versions differ on what else ends a line


def test_a_note_follows_an_expiry_and_a_finding_until_a_verdict_ends_it(memory, vault, clock):
    old, new = promoted(memory, "The depot is in Ghent"), promoted(memory, "The depot is in Lille")
    memory.update(old, expires=clock().replace(year=2030))
    memory.consolidate()
    front, body = parsed(note_of(vault, old))
    assert (front["outdated_by"], front["expires"][:4]) == (new, "2030") and "outdates ←" in body
    memory.resolve(memory.reviews()[0].id, "keep")
    memory.settle()
    assert "outdate" not in note_of(vault, old).read_text() + note_of(vault, new).read_text()
