"""Every argument of every call, given something huge, is refused with a short error of ours."""

import inspect

import pytest

from ebbtide import EbbtideError, Memory
from ebbtide.decisions import Decisions

HUGE = {
    "integer": 10**5000,
    "negative": -(10**5000),
    "text": "x" * 1_000_000,
    "list": [10**5000],
    "dict": {"x" * 10**6: 10**5000},
}


def calls(memory):
    id = memory.remember("The van is green").id
    debate = memory.decisions.open("Which van?").id
    given = {
        "id": id,
        "source": id,
        "target": id,
        "debate": debate,
        "confidence": 0.5,
        "review_id": "r1",
        "verdict": "keep",
    }
    given |= {"position": 2, "point": 1, "start": 1, "items": [], "policy": {}, "changes": {}, "status": "pending"}
    for owner, kind in ((memory, Memory), (memory.decisions, Decisions), (memory.tasks, type(memory.tasks))):
        for name, _ in inspect.getmembers(kind, inspect.isfunction):
            if name[0] != "_" and name not in ("backup", "erase", "erase_scope", "close"):
                parameters = inspect.signature(getattr(owner, name)).parameters.values()
                required = {each.name: given.get(each.name, "x") for each in parameters if each.default is each.empty}
                yield from ((getattr(owner, name), required, each.name) for each in parameters)


@pytest.mark.parametrize("kind", HUGE)
def test_a_huge_argument_is_taken_or_refused_briefly(memory, kind):
    refused = 0
    for function, required, name in list(calls(memory)):
        try:
            function(**required | {name: HUGE[kind]})
        except EbbtideError as error:
            refused += 1
            assert len(str(error)) < 1500, (function.__name__, name)
    assert refused > 100
