"""Writes the manual's reference pages from the code. Run it after changing a signature, a docstring or a help text."""

import ast
import asyncio
import importlib
import inspect
import json
import re
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

import ebbtide
from ebbtide import Memory, Policy, messages
from ebbtide.decisions import Decisions
from ebbtide.interfaces.cli import cli
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.server import Server

Function = ast.FunctionDef | ast.AsyncFunctionDef

FOLDER = Path(__file__).parent.parent / "docs" / "reference"

MODULES = ["", ".transfer", ".messages", ".decisions", ".assistant"]
MODULES += [".interfaces.langgraph", ".interfaces.anthropic", ".interfaces.mem0"]
FIRST = ["Memory", "Reader", "Record", "Hit", "Hits", "Saved", "AsyncMemory", "Partitions", "Decisions", "Workspace"]
# Callers construct most classes but these, and of the structs only these.
NOT_CONSTRUCTED = (ebbtide.Reader, ebbtide.Partitions, ebbtide.Tasks, ebbtide.View, ebbtide.Saved, Decisions, Exception)
CONSTRUCTED_STRUCTS = (ebbtide.Proposal, *(getattr(messages, name) for name in messages.__all__))


def python_api() -> Iterator[str]:
    yield "# Python API"
    yield (
        "The names on this page are public, and all others are internal. Arguments after a `*` must be given by "
        "keyword. Results are msgspec structs, so `msgspec.json.encode` takes them. "
        "[The Python guide](../guides/python.md) has examples."
    )
    for module in (importlib.import_module(f"ebbtide{name}") for name in MODULES):
        yield f"## {module.__name__}"
        for name in sorted(module.__all__, key=lambda name: FIRST.index(name) if name in FIRST else len(FIRST)):
            thing = getattr(module, name)
            yield f"### {name}"
            yield from a_class(thing) if isinstance(thing, type) else [a_call(name, thing, parsed(thing))]


def a_class(kind: type) -> Iterator[str]:
    name = kind.__name__
    if kind in CONSTRUCTED_STRUCTS:
        yield entry(name + arguments_of(kind), kind.__doc__)
        return
    yield inspect.cleandoc(kind.__doc__ or "")
    for base in (base.__name__ for base in kind.__bases__):
        if base in ("Reader", "Record", "Debate", "StoreError"):
            yield f"It is a subclass of [{base}](#{base.lower()})."
    fields = commented_fields(kind)
    if plain := [field for field, comment in fields.items() if not comment]:
        yield f"Fields: {listed(plain)}" + (", and these:" if len(plain) < len(fields) else ".")
    yield "\n".join(f"- `{field}`: {comment}" for field, comment in fields.items() if comment)
    methods = {each.name: each for each in parsed(kind).body if isinstance(each, Function)}
    for method, source in methods.items():
        member = getattr(kind, method)
        if goes_without_saying(kind, method):
            continue
        if method == "__init__" and not issubclass(kind, NOT_CONSTRUCTED):
            yield a_call(name, member, source)
        elif not method.startswith("_") and not callable(member):
            yield entry(f"{name}.{method}", member.__doc__)
        elif not method.startswith("_") and not issubclass(kind, msgspec.Struct):
            yield a_call(f"{name}.{method}", member, source)


def goes_without_saying(kind: type, method: str) -> bool:
    """Another library's method that has nothing to add, or one that `AsyncMemory` has word for word from `Memory`."""
    description = getattr(kind, method).__doc__
    if kind is ebbtide.AsyncMemory:
        return description == getattr(Memory, method, None).__doc__
    return not description and method != "__init__" and any(hasattr(base, method) for base in kind.__bases__)


def parsed(thing: Any) -> Any:
    return ast.parse(inspect.getsource(thing)).body[0]


def commented_fields(kind: type) -> dict[str, str]:
    """The public fields that a class declares, each with the comment at the end of its line."""
    lines = inspect.getsource(kind).splitlines()
    declared = (lines[each.lineno - 1] for each in parsed(kind).body if isinstance(each, ast.AnnAssign | ast.Assign))
    return {found[1]: line.partition("  # ")[2] for line in declared if (found := re.match(r" +([a-z]\w*)[: ]", line))}


def a_call(name: str, function: Any, source: Function) -> str:
    """The return type is read from the source, since other libraries' types print differently in each version."""
    returns = re.sub(r"\b[a-z_]+\.(?=\w)", "", ast.unparse(source.returns)) if source.returns else "None"
    signature = name + arguments_of(function) + ("" if returns == "None" or returns[0] == "_" else f" -> {returns}")
    return entry("async " * isinstance(source, ast.AsyncFunctionDef) + signature, function.__doc__)


def arguments_of(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"])
    return re.sub(r"<[^>]*>", "…", str(bare))


def entry(signature: str, description: str | None) -> str:
    return f"**`{signature}`**" + (f"\\\n{inspect.cleandoc(description)}" if description else "")


def command_line() -> Iterator[str]:
    commands = dict(every_command("ebbtide", cli))
    common = [an_option(each) for each in commands["ebbtide show"].params if isinstance(each, click.Option)]
    yield "# Command line"
    yield inspect.cleandoc(cli.epilog or "")
    yield "Nearly every command takes these options, and `ebbtide COMMAND --help` shows which:"
    yield "\n".join(common)
    first_seen = dict.fromkeys(common, "")
    for name, command in commands.items():
        yield f"## {name}"
        if arguments := command.collect_usage_pieces(click.Context(command))[1:]:
            yield f"`{name} {' '.join(arguments)}`"
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            yield textwrap.indent(paragraph[2:], "    ") if paragraph.startswith("\b") else paragraph
        own, repeated = [], dict[str, list[str]]()
        for option in (each for each in command.params if isinstance(each, click.Option) and not each.hidden):
            origin = first_seen.setdefault(an_option(option), name)
            if origin == name or not option.help:
                own.append(an_option(option))
            elif origin:
                repeated.setdefault(origin, []).append(option.opts[0])
        own += [f"- {listed(flags)}: as for `{origin}`." for origin, flags in repeated.items()]
        yield "\n".join(own)


def every_command(name: str, group: click.Group) -> Iterator[tuple[str, click.Command]]:
    for child in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), child)
        assert command
        yield f"{name} {child}", command
        if isinstance(command, click.Group):
            yield from every_command(f"{name} {child}", command)


def an_option(option: Any) -> str:
    context = click.Context(cli)
    default = option.get_help_extra(context).get("default")
    flags = option.get_help_record(context)[0].replace("INTEGER RANGE", "INTEGER")
    meaning = " ".join(filter(None, (option.help, default and f"Default: `{default}`.")))
    return f"- `{flags}`" + (f": {meaning}" if meaning else "")


def listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def mcp_tools() -> Iterator[str]:
    yield "# MCP tools and resources"
    yield (
        "These are the descriptions that a model is given. An argument with `?` or a default is optional. "
        "[The MCP guide](../guides/mcp.md) explains the replies."
    )
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder, background=False, embedder=None) as memory:
        full = Server(Binding(memory, None))
        usual = [a_tool(tool) for tool in asyncio.run(full.list_tools())]
        yield from ("## Full tools", *usual)
        for flag in ("compact", "allow_erase", "decisions"):
            tools = asyncio.run(Server(Binding(memory, None), **{flag: True}).list_tools())
            yield f"## With --{flag.replace('_', '-')}"
            yield from (entry for entry in map(a_tool, tools) if entry not in usual)
        yield "## Resources"
        resources = [(each.uri, each.description) for each in asyncio.run(full.list_resources())]
        resources += [(each.uri_template, each.description) for each in asyncio.run(full.list_resource_templates())]
        yield "\n".join(f"- `{uri}`: {description}" for uri, description in resources)


def a_tool(tool: Any) -> str:
    required = tool.input_schema.get("required", ())
    arguments = (
        name + ("" if name in required else f"={json.dumps(schema['default'])}" if "default" in schema else "?")
        for name, schema in tool.input_schema["properties"].items()
    )
    return entry(f"{tool.name}({', '.join(arguments)})", tool.description)


def policy() -> Iterator[str]:
    yield "# The policy"
    yield "Each key is shown with its default. [Settings](settings.md#the-policy) shows how to change one."
    defaults = Policy()
    sections = {
        name: part for name, part in msgspec.structs.asdict(defaults).items() if isinstance(part, msgspec.Struct)
    }
    for title, part in {"Top level": defaults, **sections}.items():
        yield f"## {title}"
        keys = {name: comment for name, comment in commented_fields(type(part)).items() if name not in sections}
        yield "\n".join(f"- `{name} = {json.dumps(getattr(part, name))}`: {comment}" for name, comment in keys.items())


def pages() -> dict[Path, str]:
    notice = "<!-- Generated from the code by scripts/reference.py. -->"
    parts = {"python-api": python_api(), "cli": command_line(), "mcp-tools": mcp_tools(), "policy": policy()}
    return {FOLDER / f"{name}.md": "\n\n".join(filter(None, (notice, *each))) + "\n" for name, each in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
