"""The manual's examples run, and what the manual and the code's messages name exists."""

import ast
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from functools import cache
from itertools import count
from pathlib import Path

import click
import msgspec
import pytest

from ebbtide._settings import Settings
from ebbtide.adapters.llm.providers import PROVIDERS
from ebbtide.adapters.models import changes
from ebbtide.adapters.transfer.formats import FORMATS
from ebbtide.interfaces import web
from ebbtide.interfaces.cli import cli

from support import ROOT
from support.agents import home, repository  # noqa: F401
from support.fake_llm import server  # noqa: F401
from support.files import write
from support.manual import PAGES, Shell, blocks, can_run, commands, parse
from support.mongodb import replica_set

SHOWING_THE_CHANGE_MODEL = {"tutorial.md", "changing-facts.md"}
OFFLINE = os.environ.get("HF_HUB_OFFLINE", "0")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
FOLDERS = [*PROJECT["tool"]["setuptools"]["package-dir"].values(), "bench", "examples", "scripts", "training"]
MONGODB_URI = re.compile(r"""mongodb://[^\s'"]+""")
DATABASES = count()


def text_of(path):
    return path.read_text(encoding="utf-8")


def name_of(page):
    return page.name if page.name != "README.md" else str(page.relative_to(ROOT))


def examples(page):
    python = [block for block in blocks(page, "python") if block.is_run]
    return python, list(filter(can_run, blocks(page, "sh", "console")))


@cache
def everything_written():
    """The pages, and the source with its docstrings, help texts and messages."""
    source = (path for folder in FOLDERS for ending in ("py", "js") for path in (ROOT / folder).rglob(f"*.{ending}"))
    return {path: text_of(path) for path in (*PAGES, *source)}


def mentions(pattern):
    found = [(path, each) for path, text in everything_written().items() for each in re.findall(pattern, text)]
    assert found
    return found


@pytest.fixture(scope="module")
def mongod(tmp_path_factory):
    with replica_set(tmp_path_factory.mktemp("mongod"), 1) as (node,):
        yield node


@pytest.fixture
def reader(home, server, model, tmp_path, monkeypatch):  # noqa: F811
    """A reader's machine: a project, notes, a chat export, two coding agents, and a mock of every LLM."""
    said = {"type": "user", "cwd": "/srv/shop", "sessionId": "s", "uuid": "1", "timestamp": "2026-03-01T09:00:00Z"}
    transcript = [said | {"message": {"role": "user", "content": "We deploy with make"}}]
    write(home, {"notes/house.md": "The spare fuse is behind the meter", ".claude/projects/shop/s.jsonl": transcript})
    (home / ".codex/sessions").mkdir(parents=True)
    folder = repository(tmp_path / "shop")
    write(folder, {"notes/Ines Varga.md": "Allergic to walnuts"})
    message = {"author": {"role": "user"}, "content": {"content_type": "text", "parts": ["The ferry leaves at nine"]}}
    with zipfile.ZipFile(folder / "chatgpt-export.zip", "w") as export:
        chat = {"id": "c", "current_node": "1", "mapping": {"1": {"message": message, "parent": None}}}
        export.writestr("conversations.json", json.dumps([chat]))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HF_HUB_OFFLINE", OFFLINE)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=name_of)
def test_the_examples_of_a_page_run_in_order(page, reader, request, monkeypatch):
    if page.name in SHOWING_THE_CHANGE_MODEL:
        changes.PUBLISHED.fetched()
        monkeypatch.delenv("EBBTIDE_DETECTOR")

    def here(code):
        return MONGODB_URI.sub(lambda found: own_database(found[0]), code)

    @cache
    def own_database(uri):
        return f"mongodb://{request.getfixturevalue('mongod').host}/docs{next(DATABASES)}?replicaSet=rs"

    python, shell = examples(page)
    with monkeypatch.context() as variables:
        terminal = Shell(variables)
        for line, shown in (command for block in shell for command in commands(block)):
            terminal.run(here(line), shown)
    if python:
        Path("example.py").write_text(here("\n".join(block.code for block in python)), encoding="utf-8")
        done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr


def test_the_examples_that_cannot_run_are_well_formed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in (block for page in PAGES for block in blocks(page, "python", "json", "toml", "sh", "console")):
        if block.language == "python":
            ast.parse(block.code)
        elif block.language == "toml":
            msgspec.toml.decode(block.code, type=Settings)
        elif block.language == "json":
            parse(json.loads(block.code)["mcpServers"]["ebbtide"]["args"])
        elif not can_run(block):
            script = "\n".join(line for line, _ in commands(block))
            subprocess.run(["bash", "-n"], input=script, text=True, check=True)
            for arguments in re.findall(r"^ebbtide ([^&\n]*)", script, re.MULTILINE):
                parse(shlex.split(arguments, comments=True))


def test_ci_finds_one_test_command_in_the_readme():
    assert sum("/pytest" in line for line in text_of(ROOT / "README.md").splitlines()) == 1


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)(?:#([^)]+))?\)", text_of(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_contents_list_every_page():
    listed = re.findall(r"\]\(([^)#]+)", text_of(ROOT / "docs/README.md"))
    assert {ROOT / "docs" / each for each in (*listed, "README.md")} == set(ROOT.glob("docs/**/*.md"))


def test_every_command_and_option_that_is_named_exists():
    def exists(mention):
        command, words = cli, mention.split()
        while isinstance(command, click.Group) and words and re.fullmatch("[a-z]+", words[0]):
            if not (command := command.get_command(None, name := words.pop(0))):
                return name == "hook"  # which is not one of click's commands
        known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        return set(re.findall(r"(?<![\w-])--[a-z-]+", mention)) <= {*known, "--help"}

    assert [(path, each) for path, each in mentions(r"`ebbtide (?!keys 1)([^`]+)`") if not exists(each)] == []


def test_every_file_extra_and_variable_that_is_named_exists():
    files = mentions(rf"(?<![\w./-])((?:{'|'.join(FOLDERS)}|docs|tests)/[\w/-]+\.(?:py|md|json|txt))\b")
    assert [(path, each) for path, each in files if not (ROOT / each).exists()] == []

    extras = {extra for _, each in mentions(r"""(?:ebbtide|"\.)\[([a-z,]+)\]""") for extra in each.split(",")}
    assert extras <= PROJECT["project"]["optional-dependencies"].keys()

    code = [text for path, text in everything_written().items() if path not in PAGES]
    code += map(text_of, (ROOT / "tests").rglob("*.py"))
    read = set(re.findall(r"EBBTIDE_\w+", " ".join(code))) | {
        f"EBBTIDE_{n.upper()}" for n in Settings.__struct_fields__
    }
    read |= {f"EBBTIDE_{name.upper()}_MODEL" for name in PROVIDERS}
    assert {each for _, each in mentions(r"EBBTIDE_\w+")} <= read


def test_the_reference_lists_every_setting_format_and_route(memory):
    routes = [route.path.removeprefix("/api/") for route in web.routes(memory) if route.path.startswith("/api/")]
    for page, names in {"settings": Settings.__struct_fields__, "import-formats": FORMATS, "http": routes}.items():
        assert [name for name in names if f"`{name}`" not in text_of(ROOT / f"docs/reference/{page}.md")] == []
