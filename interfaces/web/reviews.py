"""The review queue, with the words in which two memories differ."""

import re
from difflib import SequenceMatcher
from itertools import groupby
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from ebbtide import Review
from ebbtide.interfaces.web.calls import Call, opened
from ebbtide.interfaces.web.cards import card
from ebbtide.recall.reviews import counts, still_waiting

# Chinese and Japanese have no spaces, so each character stands alone. "3.14" and "isn't" stay whole.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"\s*(?:[^\W{_UNSPACED}]+(?:['’.][^\W{_UNSPACED}]+)*|\S)|\s+")
_ALIGNED_TOKENS = 300  # alignment is at worst cubic

Marked = list[tuple[str, bool]]


class _Queue(Struct):
    scope: str | None = None
    kind: str | None = None
    limit: Annotated[int, Meta(ge=1, le=200)] = 20
    shown: str = ""  # ids, with spaces between
    erased_after: Annotated[int, Meta(ge=0, le=2**53)] | None = None  # a position


def queue(call: Call) -> object:
    """`waiting` names those of `shown` that still wait, even if others have pushed them off this page.

    `erased` names the memories erased after `erased_after`, which a card must not go on quoting.
    """
    wanted = call.arguments(_Queue)
    with opened(call.memory) as view:
        position, last_erase = view.store.state.position, view.store.state.meta.last_erase
    found = [
        review
        for scope in call.each_scope(wanted.scope)
        for review in call.memory.reviews(scope, kind=wanted.kind, limit=wanted.limit + 1)
    ]
    found.sort(key=lambda review: -review.worth)
    erasures = [] if wanted.erased_after is None else call.memory.events(wanted.erased_after, kind="erased", limit=None)
    with opened(call.memory) as view:
        state, in_scope = view.store.state, view.mask(call.scopes(wanted.scope))
        waiting, by_kind = (
            still_waiting(state, in_scope, wanted.shown.split(), view.now),
            counts(state, in_scope, view.now),
        )
        erased = [id for event in erasures for id in event.ids if id.startswith("m") and in_scope[view.row(id)]]
    return {
        "reviews": [_shown(call, review) for review in found[: wanted.limit]],
        "more": len(found) > wanted.limit,
        "total": by_kind[wanted.kind] if wanted.kind else by_kind.total(),
        "waiting": list(waiting),
        "position": position,
        "last_erase": last_erase,
        "erased": erased,
    }


def _why(call: Call, review: Review) -> str:
    if review.kind == "fading":
        energy, least = review.memories[0].energy, call.memory.policy.decay.archive_below
        return f"its energy has fallen to {energy:.2f}, and it is archived below {least:g}."
    return call.memory.events(int(review.id[1:]) - 1, limit=1)[0].summary.partition(": ")[2]


def _shown(call: Call, review: Review) -> dict[str, object]:
    texts = [record.text for record in review.memories]
    marked = differences(*texts) if len(texts) == 2 else [[(text, False)] for text in texts]
    sides = [card(record) | {"marked": runs} for record, runs in zip(review.memories, marked, strict=True)]
    return asdict(review) | {"memories": sides, "why": _why(call, review)}


def differences(older: str, newer: str) -> list[Marked]:
    """Each text as runs that join up to it again, with True on those that the other text lacks."""
    tokens = _TOKEN.findall(older.rstrip()), _TOKEN.findall(newer.rstrip())
    a, b = ([token.strip() for token in side] for side in tokens)
    head = _shared(a, b)
    tail = _shared(a[head:][::-1], b[head:][::-1])
    middles = _unmatched(a[head : len(a) - tail], b[head : len(b) - tail])
    return [_runs(side, [False] * head + middle + [False] * tail) for side, middle in zip(tokens, middles, strict=True)]


def _shared(a: list[str], b: list[str]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _unmatched(a: list[str], b: list[str]) -> tuple[list[bool], list[bool]]:
    if max(len(a), len(b)) > _ALIGNED_TOKENS:
        return _in_new_company(a, b), _in_new_company(b, a)
    in_a, in_b = [True] * len(a), [True] * len(b)
    for start_a, start_b, size in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks():
        in_a[start_a : start_a + size] = in_b[start_b : start_b + size] = [False] * size
    return in_a, in_b


def _in_new_company(words: list[str], other: list[str]) -> list[bool]:
    """In linear time: a word differs if the other text has it beside neither of its neighbours."""
    known, padded = set(zip(["", *other], [*other, ""], strict=True)), ["", *words, ""]
    return [(padded[n], word) not in known and (word, padded[n + 2]) not in known for n, word in enumerate(words)]


def _runs(tokens: list[str], differs: list[bool]) -> Marked:
    runs: Marked = []
    for marked, group in groupby(zip(tokens, differs, strict=True), key=lambda each: each[1]):
        text = "".join(token for token, _ in group)
        space = len(text) - len(text.lstrip()) if marked else 0
        runs += [run for run in ((text[:space], False), (text[space:], marked)) if run[0]]
    return runs
