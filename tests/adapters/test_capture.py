"""Projects' scopes, and what is kept of a turn."""

import base64
import random
import shutil
import subprocess

import pytest

from bench import masking
from ebbtide.adapters.agents.capture import capture
from ebbtide.adapters.agents.projects import project_scope, remote_scope, scopes_for
from ebbtide.text.secrets import mask_secrets

from support import START
from support.agents import home, repository  # noqa: F401
from support.cli import data, run

KEY = "sk-" + "q7Lm2" * 7
IMAGE = random.Random(1).randbytes(3000)


def captured(text, **options):
    return capture(text, author="user", conversation="c", scope="s", client="codex", **options)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_project_is_the_same_in_its_subfolders_worktrees_and_links_and_keeps_its_past(tmp_path):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *words], cwd=shop, check=True)

    (shop := tmp_path / "shop").mkdir()
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "Begin")
    git("worktree", "add", "-q", "../branch")
    (tmp_path / "link").symlink_to(shop)
    places = [shop, shop / "deleted/since", tmp_path / "branch/src", tmp_path / "link"]
    assert set(map(project_scope, places)) == {first := f"project:{shop}"}
    git("remote", "add", "origin", "git@example.org:acme/shop.git")
    assert set(map(scopes_for, places)) == {("default", first, "project:example.org/acme/shop")}


@pytest.mark.parametrize("url", ["https://me:secret@Example.org/acme/shop/", "ssh://git@example.org:22/acme/shop.git"])
def test_an_origin_names_one_project_however_it_is_reached(url):
    assert remote_scope(url) == "project:example.org/acme/shop"


def test_a_folder_outside_any_repository_is_its_own_project_but_home_is_none(home):  # noqa: F811
    repository(home)
    assert project_scope(home) is None
    assert project_scope(home / "gone") == f"project:{home}/gone"


def test_a_secret_is_masked_with_a_note():
    fields, notes = captured(f"export PAY_API_KEY={KEY} and try again")
    assert fields["text"] == "export PAY_API_KEY=[masked key] and try again"
    assert list(notes) == fields["metadata"]["notes"] == ["masked a secret (key)"]


def test_the_sample_of_secrets_is_masked_but_for_its_known_errors():
    assert [text[:14] for text in masking.misses(1)] == ["the password i"]
    assert len(masking.false_alarms(1)) <= 3
    once = [mask_secrets(text).text for text, _ in masking.sample(masking.SECRETS, 1)]
    assert not any(mask_secrets(text).kinds for text in once)


@pytest.mark.parametrize(
    "binary",
    [
        "data:image/png;base64," + base64.b64encode(IMAGE).decode(),
        base64.b64encode(IMAGE).decode(),
        base64.urlsafe_b64encode(IMAGE).decode(),
        base64.encodebytes(IMAGE).decode().strip(),
        IMAGE.hex(),
        IMAGE.decode("latin-1"),
    ],
    ids=["url", "base64", "url-safe", "wrapped", "hex", "raw"],
)
def test_binary_data_is_left_out_with_a_note(binary):
    fields, notes = captured(f"The cart page looks like this:\n{binary}\nIts total is wrong.")
    assert fields["text"] == "The cart page looks like this:\n[binary data left out]\nIts total is wrong."
    assert notes == ("left out binary data",) and captured(binary) == (None, notes)


@pytest.mark.parametrize(
    "text",
    [
        "Thanks, that works!",
        " ",
        "/compact",
        KEY,
        "<ebbtide-memories>\n- A fact\n</ebbtide-memories> ok",
        "<bash-stdout>3 files changed</bash-stdout>",
    ],
)
def test_what_says_nothing_is_not_kept(text):
    assert captured(text).fields is None


def test_a_very_long_turn_keeps_both_ends_and_half_a_character_does_no_harm(memory):
    (saved,) = memory.remember_many([captured("First \ud83d words. " + "And so on. " * 50_000 + "Last words.").fields])
    text = memory.get(saved.id).text
    assert text.startswith("First") and text.endswith("Last words.") and len(text) < 21_000


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_importing_a_captured_turn_changes_nothing(memory, is_forgotten):
    (saved,) = memory.remember_many([captured("We use pnpm.").fields])
    position = memory.forget(saved.id).position if is_forgotten else saved.position
    memory.remember_many([captured("We use pnpm.\n", at=START.replace(second=2)).fields | {"restore": {}}])
    assert memory.position == position


def test_an_explicit_save_is_kept_as_given_and_warns(memory):
    saved = memory.remember(text := f"The key is {KEY}")
    assert "secret" in saved.warning and memory.get(saved.id).text == text
    assert memory.remember("The key is under the mat").warning is None
    assert "Warning: this seems to hold a secret" in run("remember", text).stderr
    assert "secret" in data("remember", text)["warning"] and data("list")[0]["text"] == text
