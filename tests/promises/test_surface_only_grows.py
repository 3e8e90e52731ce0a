"""Today's surface offers everything that a release's did. The lists named `surface-VERSION.txt` are frozen."""

import ast
import json
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

HERE = Path(__file__).parent
TODAY = (HERE.parent / "surface.txt").read_text(encoding="utf-8")
RELEASED = {path.stem: path.read_text(encoding="utf-8") for path in sorted(HERE.glob("surface-*.txt"))}


def parameters(signature):
    """The positional parameters in order, and the keyword-only ones by name, each with its default."""
    found = ast.parse(f"def f{signature.replace('…', '...')}: pass").body[0].args
    positional = [each.arg for each in found.posonlyargs + found.args]
    defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults
    keywords = {
        each.arg: value and ast.dump(value) for each, value in zip(found.kwonlyargs, found.kw_defaults, strict=True)
    }
    keywords |= {f"*{each.arg}": "any" for each in (found.vararg, found.kwarg) if each}
    return [(name, value and ast.dump(value)) for name, value in zip(positional, defaults, strict=True)], keywords


def takes_the_same_calls(name, old, new):
    (old_order, old_keywords), (order, keywords) = parameters(old), parameters(new)
    added = [default for name, default in keywords.items() if name not in old_keywords]
    return order == old_order and old_keywords.items() <= keywords.items() and all(added)


def keeps_its_fields(name, old, new):
    """Fields that can be given by position keep their places, and the others their order."""
    by_position = [field for field in getattr(resolve_name(name), "__match_args__", ()) if field in old.split()]
    kept = [field for field in new.split() if field in old.split()]
    return kept == old.split() and new.split()[: len(by_position)] == by_position


def accepts_the_same_values(name, old, new):
    def choices(value):
        return set(value if isinstance(value, list) else [value])

    def accepts(old, new):
        if not isinstance(old, dict) or not isinstance(new, dict):
            return old == new
        return old.keys() == new.keys() and all(
            choices(old[key]) <= choices(new[key]) if key in ("type", "enum") else accepts(old[key], new[key])
            for key in old
        )

    return accepts(json.loads(old), json.loads(new))


def keeps_its_words(name, old, new):
    return set(re.findall(r"\w+", old)) <= set(re.findall(r"\w+", new))


# How a line splits into a name and a description, and how that description may change.
FORMS = {
    r"(ebbtide\S+) fields: (.*)": keeps_its_fields,
    r"(ebbtide[\w.]+)(\(.*)": takes_the_same_calls,
    r"(ebbtide\S+): (.*)": keeps_its_words,
    r"(tool \w+ \w+(?: \(required\))?) (\{.*)": accepts_the_same_values,
    r"(route \S+)(.*)": keeps_its_words,
    r"(.*)()": keeps_its_words,
}


def parsed(listing):
    for line in listing.splitlines():
        match, is_compatible = next((m, check) for form, check in FORMS.items() if (m := re.fullmatch(form, line)))
        yield line, match[1], match[2], is_compatible


def broken(released, today):
    """The released lines that today's list does not honour, and what today newly requires of an old command or tool."""
    now = [each[1:] for each in parsed(today)]
    lost = [
        line
        for line, name, old, check in parsed(released)
        if not any(check(name, old, new) for other, new, same in now if (other, same) == (name, check))
    ]
    known = {name for _, name, _, _ in parsed(released)}
    required = [name for name, _, _ in now if name.endswith(" (required)") and name not in known]
    return lost + [name for name in required if name.rsplit(" ", 2)[0] in known]


@pytest.mark.parametrize("release", RELEASED)
def test_everything_released_is_still_offered(release):
    assert broken(RELEASED[release], TODAY) == []


@pytest.mark.parametrize(
    ("old", "new", "is_a_break"),
    [
        ("ebbtide.f(a, *, b=1)", "ebbtide.f(a, *, b=1, c=None)", False),
        ("ebbtide.f(a, *, b=1)", "ebbtide.f(a, *, b=2)", True),
        ("ebbtide.f(a, *, b=1)", "ebbtide.f(a, *, b=1, c)", True),
        ("ebbtide.f(a, b=1)", "ebbtide.f(a, *, b=1)", True),
        ("ebbtide.f(a)", "ebbtide.g(a)", True),
        ("ebbtide.Changed fields: id", "ebbtide.Changed fields: id position", False),
        ("ebbtide.Changed fields: position", "ebbtide.Changed fields: id position", True),
        ("ebbtide.Changed fields: id position", "ebbtide.Changed fields: id", True),
        ("ebbtide.E: Error, ValueError", "ebbtide.E: Error", True),
        ("$ ebbtide go", "$ ebbtide go\n$ ebbtide go --far\n$ ebbtide new ID (required)", False),
        ("$ ebbtide go", "$ ebbtide go\n$ ebbtide go --far (required)", True),
        ("$ ebbtide go --far", "$ ebbtide go", True),
        ('tool t a {"enum": ["x"]}', 'tool t a {"enum": ["x", "y"]}', False),
        ('tool t a {"enum": ["x", "y"]}', 'tool t a {"enum": ["x"]}', True),
        ('tool t a {"type": "string"}', 'tool t a {"type": ["string", "null"]}', False),
        ('tool t a {"type": "string"}', 'tool t a {"maxLength": 9, "type": "string"}', True),
        ("route /a GET POST", "route /a GET", True),
    ],
)
def test_an_addition_is_told_from_a_break(old, new, is_a_break):
    assert bool(broken(old, new)) is is_a_break
