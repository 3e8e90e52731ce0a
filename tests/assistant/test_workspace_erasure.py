import json

import pytest

from ebbtide import StoreError

from support import run_cli, workspaces
from support.workspaces import holding, put

open_workspace, workspace = workspaces.open_workspace, workspaces.workspace

SECRET = "The locker word is plumtrellis."
TEXT = f"The van is green\n\n{SECRET}\n\nThe kiln is hot\n"


def anywhere(workspace):
    return [record for record in workspace.memory.list(None, status=None) if "plumtrellis" in record.text]


def erased(workspace, text=TEXT):
    put(workspace, "a.md", text)
    return workspace.erase(holding(workspace, "plumtrellis")[0].id)


def test_an_erase_names_the_file_and_no_sync_or_restart_undoes_it(open_workspace):
    workspace = open_workspace()
    assert str(workspace.folder / "a.md") in " ".join(erased(workspace).unreached)
    assert not workspace.sync().changed
    workspace.close()
    workspace = open_workspace()
    assert not anywhere(workspace)
    assert (workspace.folder / "a.md").read_text() == TEXT
    assert workspace.search("kiln")[0].lines == (5, 5)


def test_an_erase_names_other_chunks_with_the_same_text(workspace):
    put(workspace, "a.md", TEXT)
    put(workspace, "b.md", f"As I said: {SECRET}")
    first, second = sorted(holding(workspace, "plumtrellis"), key=lambda record: record.source)
    assert f"{second.id}, a chunk of {second.source}" in " ".join(workspace.erase(first.id).unreached)


def test_the_erase_command_does_the_same_with_no_workspace_open(open_workspace):
    workspace = open_workspace()
    put(workspace, "a.md", TEXT)
    id = holding(workspace, "plumtrellis")[0].id
    workspace.close()
    assert str(workspace.folder / "a.md") in run_cli("erase", id, "--yes", "--store", workspace.memory.path).stdout
    (workspace.folder / "a.md").rename(workspace.folder / "b.md")
    assert not anywhere(open_workspace())


@pytest.mark.parametrize(
    "edited",
    [
        f"{SECRET}\n\nA new ladder\n",
        f"# Secrets\n- [x] {SECRET.upper().replace('PLUMTRELLIS', 'plumtrellis')}\n- A new ladder\n",
        f"The van is green\n{SECRET}\nA new ladder\n",
        f"A new ladder arrived. {SECRET} It is tall.\n",
    ],
)
def test_erased_text_stays_out_when_it_is_moved_or_its_surroundings_change(workspace, edited):
    erased(workspace)
    put(workspace, "a.md", edited)
    assert not anywhere(workspace)
    assert len(holding(workspace, "ladder")) == 1
    assert not workspace.sync().changed


def test_erased_text_stays_out_when_its_file_is_away_for_a_moment_or_changes_hands(workspace):
    erased(workspace)
    put(workspace, "a.md", "")
    put(workspace, "a.md", TEXT)
    (workspace.folder / "a.md").unlink()
    workspace.sync()
    put(workspace, "users/ann.md", TEXT)
    assert not anywhere(workspace)
    assert holding(workspace, "kiln")


def test_erasing_the_middle_of_a_long_paragraph_keeps_the_rest(workspace):
    filler = [f"Crate number {n} is quite full." for n in range(80)]
    text = " ".join([*filler[:40], SECRET, *filler[40:]])
    erased(workspace, text)
    rest = {record.id for record in holding(workspace, "Crate")}
    assert not workspace.sync().changed
    put(workspace, "a.md", f"A new opening, which moves everything along. {text}")
    assert not anywhere(workspace)
    assert rest & {record.id for record in holding(workspace, "Crate")}


def test_an_erase_takes_the_earlier_wording_of_an_edited_chunk(workspace):
    put(workspace, "a.md", "The locker word is plumtrellis, I think")
    erased(workspace)
    assert not anywhere(workspace)


def test_the_store_keeps_no_trace_and_the_marks_go_when_the_text_does(workspace, clock):
    erased(workspace, f"{TEXT}\n")
    marks = workspace.folder / ".ebbtide-marks"
    ((_, _, (mark,), _),) = json.loads(marks.read_text())["erased"]
    stored = b"".join(path.read_bytes() for path in workspace.memory.path.rglob("*") if path.is_file())
    assert not [trace for trace in (b"plumtrellis", mark.encode(), bytes.fromhex(mark)) if trace in stored]
    assert "plumtrellis" not in marks.read_text()
    put(workspace, "a.md", "The van is green\n")
    assert mark not in marks.read_text()
    erased(workspace)  # typed anew, it is a memory again
    (workspace.folder / "a.md").unlink()
    workspace.sync()
    clock.advance(hours=2)
    workspace.sync()
    assert mark not in marks.read_text()


def test_erasing_a_users_scope_keeps_their_file_out_and_leaves_others_alone(workspace):
    workspace.update_user("ann", SECRET)
    assert "ann.md" in " ".join(workspace.memory.erase_scope("user/ann").unreached)
    workspace.update_user("bob", SECRET)
    assert [record.scope for record in anywhere(workspace)] == ["user/bob"]


def test_damaged_marks_stop_a_sync_rather_than_bring_text_back(workspace):
    erased(workspace)
    (workspace.folder / ".ebbtide-marks").write_text("{")
    with pytest.raises(StoreError, match="damaged"):
        workspace.sync()
    assert not anywhere(workspace)


def test_an_erased_heading_does_not_live_on_with_the_chunks_below_it(workspace):
    put(workspace, "MEMORY.md", "## Quarrington treatment\n- Appointment on Tuesday\n- Bring the referral\n")
    assert workspace.search("referral")[0].heading == "Quarrington treatment"
    before = workspace.memory.position
    workspace.erase(workspace.search("Quarrington")[0].id)
    assert workspace.search("referral")[0].heading is None
    assert "Quarrington" not in repr(workspace.memory.as_of(before).list(None, status=None))
