"""mem0's ids and filters, as scopes and metadata filters."""

from collections.abc import Mapping
from typing import Any

from ebbtide import InvalidInputError
from ebbtide.events import limits
from ebbtide.recall.metadata import OPERATORS

IDS = ("user_id", "agent_id", "run_id")

_CONNECTIVES = {"AND": "$and", "OR": "$or", "NOT": "$not", "$and": "$and", "$or": "$or", "$not": "$not"}


def ids_in(given: Mapping[str, Any]) -> dict[str, str]:
    """The user, agent and run that are named, in that order. There must be at least one."""
    ids = {name: str(given[name]).strip() for name in IDS if given.get(name) is not None}
    for name, id in ids.items():
        if len(id.split()) != 1:
            raise InvalidInputError(f"Invalid {name}: it cannot be empty or contain whitespace")
    if not ids:
        raise InvalidInputError("at least one of user_id, agent_id and run_id must be given")
    return ids


def scope_of(collection: str, ids: Mapping[str, str]) -> str:
    """That of the user, or else of the agent, or else of the run, as in "mem0/user/alice"."""
    name, id = next(iter(ids.items()))
    return f"{prefix_of(collection)}{name.removesuffix('_id')}/{id}"


def prefix_of(collection: str) -> str:
    return f"{collection.replace('%', '%25').replace('/', '%2F')}/"


def split(filters: object) -> tuple[dict[str, str], dict[str, Any]]:
    """The ids that a read names, and a metadata filter for the rest.

    "*" stands for any agent or run of a named user. Elsewhere it is an id like another, or a user with that name
    could read everyone's memories.
    """
    if not isinstance(filters, Mapping) or all(filters.get(name) is None for name in IDS):
        raise InvalidInputError(
            "filters must contain at least one of: user_id, agent_id, run_id. Example: filters={'user_id': 'u1'}"
        )
    ids = ids_in(filters)
    if "user_id" in ids:
        ids = {name: id for name, id in ids.items() if id != "*" or name == "user_id"}
    return ids, _translated({name: wanted for name, wanted in filters.items() if name not in IDS})


def _translated(filters: Mapping[str, Any]) -> dict[str, Any]:
    parts: list[Mapping[str, Any]] = []
    for name, wanted in filters.items():
        if name in _CONNECTIVES:
            if not isinstance(wanted, list) or not all(isinstance(each, Mapping) for each in wanted):
                raise InvalidInputError(f"{name} takes a list of filters, not {limits.shown(wanted)}")
            parts += [{_CONNECTIVES[name]: [_translated(each) for each in wanted]}] if wanted else []
        elif isinstance(wanted, Mapping):
            for operator in wanted:
                if f"${operator}" not in OPERATORS:
                    known = ", ".join(each.removeprefix("$") for each in OPERATORS)
                    raise InvalidInputError(f"a filter's operators are {known}; there is no {limits.shown(operator)}")
            parts.append({name: {f"${operator}": operand for operator, operand in wanted.items()}})
            if "ne" in wanted or "nin" in wanted:  # in mem0, a memory without the field fails these
                parts.append({name: {"$ne": None}})
        elif wanted != "*":
            parts.append({name: wanted})
    return {"$and": parts}
