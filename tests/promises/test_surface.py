"""The promised surface. `python tests/promises/test_surface.py` rewrites today's list after an addition."""

import asyncio
import dataclasses
import importlib
import inspect
import json
import re
import tempfile
from pathlib import Path

import click
import msgspec

from ebbtide import Memory
from ebbtide._async import Mirror
from ebbtide._settings import Settings
from ebbtide.adapters.agents.events import HOOK_EVENTS
from ebbtide.interfaces.cli import cli
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.http import app
from ebbtide.interfaces.mcp.monitoring import Monitor
from ebbtide.interfaces.mcp.roots import Project
from ebbtide.interfaces.mcp.server import Server

from support import run_cli

PINNED = Path(__file__).parent.parent / "surface.txt"
MODULES = [f"ebbtide{name}" for name in ("", ".messages", ".transfer", ".decisions", ".assistant")]
MODULES += [f"ebbtide.interfaces.{name}" for name in ("langgraph", "anthropic", "mem0")]


def signature(function):
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"]
    return re.sub(r"<[^>]*>", "…", str(found.replace(parameters=bare, return_annotation=found.empty)))


def members(name, thing):
    if not isinstance(thing, type):
        yield name + (signature(thing) if callable(thing) else "")
        return
    yield f"{name}: {', '.join(base.__name__ for base in thing.__bases__ if base is not Mirror) or 'object'}"
    if issubclass(thing, msgspec.Struct):
        yield f"{name} fields: {' '.join(thing.__struct_fields__)}"
    elif dataclasses.is_dataclass(thing):
        yield f"{name} fields: {' '.join(field.name for field in dataclasses.fields(thing))}"
    else:
        yield from (f"{name}.{member}" for member in inspect.get_annotations(thing) if not hasattr(thing, member))
        for member, value in vars(thing).items():
            # Most classes are only ever handed to the caller; these are the ones that callers construct.
            if not member.startswith("_") or (member == "__init__" and name.count(".") > 1 and "decisions" not in name):
                bound = getattr(thing, member)
                yield f"{name}.{member}" + (
                    signature(bound) if callable(bound) and not isinstance(value, property) else ""
                )


def commands(name, command):
    yield name
    for each in command.params:
        required = " (required)" if each.required else ""
        spelled = "/".join(each.opts + each.secondary_opts) if isinstance(each, click.Option) else each.name.upper()
        yield f"{name} {spelled}{required}"
    for child in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(f"{name} {child}", command.get_command(None, child))


def tools(server, prefix=""):
    for tool in asyncio.run(server.list_tools()):
        yield f"tool {prefix}{tool.name}"
        for name, schema in tool.input_schema["properties"].items():
            shape = {key: value for key, value in schema.items() if key != "description"}
            required = " (required)" if name in tool.input_schema.get("required", ()) else ""
            yield f"tool {prefix}{tool.name} {name}{required} {json.dumps(shape, sort_keys=True)}"


def metrics(memory):
    monitor = Monitor(memory, None)
    monitor.latency.labels("/", "", 200).observe(0)
    for family in monitor._registry.collect():
        if family.name.startswith("ebbtide_") and not family.name.endswith("_created"):
            yield f"metric {family.name} {family.type} {' '.join(sorted(family.samples[0].labels))}".strip()


def hooks():
    """Clients' settings hold this command, which is not one of click's."""
    usage = run_cli("hook", "--help", expect=0).stderr
    yield "$ " + usage.removeprefix("usage: ").partition(",")[0]
    yield from (f"$ ebbtide hook {client}" for client in HOOK_EVENTS)


def served(memory):
    binding = Binding(memory, None, project=Project(memory.path))
    server = Server(binding, allow_erase=True, decisions=True)
    yield from tools(server)
    yield from tools(Server(binding, compact=True), "compact_")
    yield from (f"resource {resource.uri}" for resource in asyncio.run(server.list_resources()))
    yield from (f"resource {each.uri_template}" for each in asyncio.run(server.list_resource_templates()))
    for route in app(memory).routes:
        yield f"route {route.path} {' '.join(sorted(getattr(route, 'methods', None) or ()))}".strip()
    yield from metrics(memory)


def surface():
    modules = map(importlib.import_module, MODULES)
    lines = [line for m in modules for name in m.__all__ for line in members(f"{m.__name__}.{name}", getattr(m, name))]
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder, background=False, embedder=None) as memory:
        return [
            *lines,
            *commands("$ ebbtide", cli),
            *hooks(),
            *served(memory),
            *(f"setting {name}" for name in Settings.__struct_fields__),
        ]


def test_the_list_describes_todays_surface():
    assert surface() == PINNED.read_text(encoding="utf-8").splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n", encoding="utf-8")
