"""A server of several scopes, and one that finds its project."""

import anyio
import pytest
from mcp.types import ErrorData, ListRootsResult, Root

from ebbtide import Memory
from ebbtide.interfaces.mcp import roots

from support.mcp import contents, environment, in_process, over_stdio

SHOP, BLOG = "project:example.org/acme/shop", "project:example.org/acme/my blog"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A scratch home folder with two repositories."""
    home = tmp_path / "home"
    for name in ("shop", "my blog"):
        (home / name / "src").mkdir(parents=True)
        (home / name / ".git").mkdir()
        (home / name / ".git/config").write_text(f'[remote "origin"]\nurl = git@example.org:acme/{name}.git\n')
    monkeypatch.setenv("HOME", str(home))
    return home


def naming(folders):
    async def list_roots(context):
        return ListRootsResult(roots=[Root(uri=folder.as_uri()) for folder in folders])

    return list_roots


def scopes_by_text(memory):
    return {record.text: record.scope for record in memory.list(None)}


def test_repeated_scopes_are_all_served_and_the_last_is_saved_to(tmp_path):
    with Memory.open(tmp_path / "store", embedder=None, background=False) as memory:
        red = memory.remember("The van is red", scope="team", importance=0.9, source="fleet.md").id
        other = memory.remember("The van is green", scope="south").id
        for bar in (40, 45):
            memory.remember(f"Valve 3 opens at {bar} bar", scope="team")
        with over_stdio(tmp_path / "store", "--scope", "me", "--scope", "team", "--scope", "me") as call:
            assert memory.get(call("store", content="My van is blue")["id"]).scope == "me"
            found = {
                each["content"]: (each["scope"], each.get("source")) for each in call("search", query="van")["memories"]
            }
            assert found == {"The van is red": ("team", "fleet.md"), "My van is blue": ("me", None)}
            assert call("get_recent")["total"] == call("stats")["totalMemories"] == 4
            assert call("stats")["avgImportance"] == 0.6 and "red" in call.read("memory://brief")["brief"]
            assert call("consolidate")["pendingReviews"] == 1
            call("review", id=call("review")["reviews"][0]["id"], verdict="supersede")
            assert memory.get(call("store", content="The van was sold", supersedes=red)["id"]).scope == "team"
            assert "no memory" in call.refusal("forget", id=other)
            assert "no argument 'personal'" in call.refusal("store", content="I like tabs", personal=True)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_command_takes_its_project_from_its_folder_or_the_clients_roots(tmp_path, home, mode):
    folders = []
    options = {"env": environment("none"), "cwd": home / "shop/src", "list_roots_callback": naming(folders)}
    with over_stdio(tmp_path / "store", "--compact", "--project", mode=mode, **options) as call:
        call.text("store", content="The shop indents with spaces")
        call.text("store", content="I indent with tabs", personal=True)
        found = call.text("recall", query="indent")
        assert "[personal] I indent" in found and "] The shop" not in found and "The shop" in found
        folders.append(home / "my blog/src")
        call.text("store", content="The blog has no indents")
        found = call.text("recall", query="indent")
        assert "tabs" in found and "blog" in found and "shop" not in found
    with Memory.open(tmp_path / "store", embedder=None, background=False) as memory:
        assert sorted(scopes_by_text(memory).values()) == ["default", BLOG, SHOP]


@pytest.mark.parametrize(
    ("started", "named", "saves_to", "sees"),
    [
        ("shop", None, SHOP, {"default", SHOP}),
        ("", None, "default", {"default"}),
        ("shop", [""], SHOP, {"default", SHOP}),
        ("", ["my blog", "shop"], BLOG, {"default", SHOP, BLOG}),
        ("shop/src", ["my blog", "shop"], SHOP, {"default", SHOP, BLOG}),
    ],
)
def test_which_projects_are_served(memory, home, started, named, saves_to, sees):
    ids = {scope: memory.remember(scope, scope=scope).id for scope in ("default", SHOP, BLOG, "other")}
    client = named and {"list_roots_callback": naming([home / name for name in named])}
    with in_process(memory, project=home / started, client=client) as call:
        assert set(contents(call.read("memory://all"))) == set(contents(call("read", uri="memory://all"))) == sees
        assert memory.get(call("store", content="New")["id"]).scope == saves_to
        for scope in ids.keys() - sees:
            assert "no memory" in call.refusal("forget", id=ids[scope])


@pytest.mark.parametrize("fault", ["error", "silence"])
def test_a_client_that_fails_to_name_its_roots_is_still_served(memory, home, monkeypatch, fault):
    async def list_roots(context):
        return ErrorData(code=-32601, message="no") if fault == "error" else await anyio.sleep_forever()

    monkeypatch.setattr(roots, "_ANSWER_SECONDS", 0.05)
    with in_process(
        memory, project=home / "shop", client={"list_roots_callback": list_roots, "mode": "legacy"}
    ) as call:
        assert memory.get(call("store", content="New")["id"]).scope == SHOP


def test_a_project_fact_does_not_replace_a_personal_one_unasked(memory, home):
    with in_process(memory, project=home / "shop") as call:
        assert "`personal`" in call.tools()["memory_store"].description
        tabs = call("store", content="I indent with tabs", personal=True)["id"]
        assert "set personal to true" in call.refusal("store", content="Indent with spaces", supersedes=tabs)
        call("store", content="I indent with spaces", supersedes=tabs, personal=True)
    assert scopes_by_text(memory) == {"I indent with spaces": "default"}
