"""Whether two texts say the same thing, judged by their words alone."""

import re
from collections.abc import Iterable

from ebbtide.events.lazy import lazy_pattern
from ebbtide.text.unicode import normalized
from ebbtide.text.words import STOP_WORDS

Form = tuple[str, ...]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_CHUNK = lazy_pattern(r"""([("\[{“]*)(.*?)([)"\]}”,;:!?.。、，]{0,8})""", re.DOTALL)
_LIST_COMMA = lazy_pattern(r"(?<=[^\W\d]) ?,(?=[^\W\d])")
_QUANTITY = lazy_pattern(r"([-+]?\d[\d.,]*)([%°]\w?|[^\W\d_]+)")
_DIGIT = lazy_pattern(r"\d")
_NUMBER = lazy_pattern(r"\d+(?:[.,]\d+)*")
_INDENT = lazy_pattern(r"\n([ \t]+)\S")
# A text that speaks of a secret or of a name in a computer keeps its case.
_CASE_MATTERS = lazy_pattern(
    r"(?i)\b(pass(word|phrase|code)|token|secret|user ?name|ssid|variable|case.sensitive|branch|prefix|suffix|bucket"
    r"|folder|directory|file ?name|namespace|schema|import\b|(table|column|file|function|module|package|var)s?\b"
    r"|(key|code|login|word|handle|alias|class|method|tag|label|name) is)"
)
_PREFIXED_UNIT = lazy_pattern(r"(?i)[mgptek](bit|byte|bps|watt|ohm|hz)s?")
_COMMAND = lazy_pattern(r"(?i)\b(run|git|docker|cd|cp|mv|rm|ls|find|pip|npm|chmod|chown)\b.* \.$")
_SENTENCES = lazy_pattern(r"(?<=[.!?])\s+(?=[^\sa-z])|(?<=[。！？])|\n\s*\n")
_ENDINGS = {"n't": "not", "'re": "are", "'m": "am", "'ve": "have", "'ll": "will"}
_IRREGULAR = {
    "can't": ["can", "not"],
    "cannot": ["can", "not"],
    "won't": ["will", "not"],
    "ain't": ["ain't"],
    "let's": ["let", "us"],
}
_TAKE_IS = word_set("it's he's she's that's there's here's what's who's where's")
# Words that mean something else with a capital.
_CAPITONYMS = word_set(
    "polish turkey china march may august bill mark rose pat sue jack frank apple amazon shell mercury"
)
# After these, "a" is a name.
_LETTERED = word_set("plan option type grade class group team vitamin block gate row model variant series drive")
_CHANGED_BY_A = word_set("little second third quarter fifth half number equals")
_ARTICLES = word_set("a A an An the The")
NEGATIONS = word_set("not no never 不 没")
_LONE_CAPITALS = frozenset("BCDXYZ")
_POINTERS = word_set("it he she they this that these those its his her their")


def _tokens(text: str) -> list[str]:
    tokens: list[str] = []
    for chunk in _LIST_COMMA.sub(", ", text.replace("’", "'")).split():
        if chunk.isalpha() and chunk != "cannot":
            tokens.append(chunk)
        elif parts := _CHUNK.fullmatch(chunk):
            opening, core, closing = parts.groups()
            tokens += [*opening, *_expanded(core), *closing]
    return tokens


def _expanded(word: str) -> list[str]:
    lower = word.lower()
    if lower in _IRREGULAR:
        return _IRREGULAR[lower]
    if lower in _TAKE_IS:
        return [word[:-2], "is"]
    for ending, full in _ENDINGS.items() if "'" in word else ():
        if lower.endswith(ending) and len(word) > len(ending):
            return [word[: -len(ending)], full]
    quantity = _QUANTITY.fullmatch(word)
    return list(quantity.groups()) if quantity else [word] * bool(word)


def _is_article(before: str, word: str, after: str) -> bool:
    if word in ("the", "The", "an"):
        return bool(after)
    starts_sentence = before in ("", ".", "!", "?")
    if word != "a" and not (word in ("A", "An") and starts_sentence):
        return False
    is_label = before[-1:].isdigit() or before.lower() in _LETTERED or not after[:1].isalnum()
    return (
        not is_label and len(after) > 1 and after not in _CHANGED_BY_A and (after not in STOP_WORDS or after == "very")
    )


def _is_idle_comma(before: str, after: str) -> bool:
    """Not one between numbers, after a negation, or that is itself the thing named."""
    between_numbers = before[-1:].isdigit() and has_number([after])
    named = not after or after in ")]}" or (before == after == '"')
    return not (between_numbers or named or before.lower() in NEGATIONS)


def _is_ordinary(before: str, word: str) -> bool:
    """Whether a capital on this word says nothing. It does on units, acronyms and identifiers."""
    lower = word.lower()
    if not word.replace("'", "").replace("-", "").isalpha() or word[1:] != lower[1:] or len(word) == 1:
        return word == "I" and not before[-1:].isdigit() and before.lower() not in _LETTERED
    if lower in _CAPITONYMS:
        return not before and lower not in ("polish", "turkey", "china")  # any first word has a capital
    if lower in STOP_WORDS or not before:
        return True
    return len(word) > 3 and not _PREFIXED_UNIT.fullmatch(word) if before[-1:].isdigit() else len(word) > 2


def form(text: str) -> Form:
    """Equal for restatements: texts that differ only in spacing, the case of ordinary words, articles,
    contractions, commas and a final stop.

    `verify` judges old merges by this, so a change that tells more texts apart needs a new version of the merge rule.
    """
    text = normalized("NFC", text).strip()
    tokens = _tokens(text)
    if tokens[-1:] in (["."], ["。"]) and tokens[-2:-1] != ["."] and not _COMMAND.search(text[-200:]):
        tokens.pop()
    exact_case = bool(_CASE_MATTERS.search(text))
    if text.isupper() and len(tokens) > 2 and not exact_case:
        previous = ["", *tokens]
        tokens = [
            t.lower() if t.isalpha() and not b[-1:].isdigit() else t for b, t in zip(previous, tokens, strict=False)
        ]
    has_letters = not _LONE_CAPITALS.isdisjoint(tokens)  # then "A" is one of them
    kept: list[str] = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in (",", "、", "，") and _is_idle_comma(before, after):
            continue
        if token in _ARTICLES and _is_article(before, token, after) and not (token == "A" and has_letters):
            continue
        lowers = not token.islower() and (not exact_case or not kept) and _is_ordinary(before, token)
        kept.append(token.lower() if lowers else token)
    if text.count("\n") > 1 or ":\n" in text:  # in code and outlines, indentation is structure
        kept += _INDENT.findall(text)
    return tuple(kept or tokens)


def has_number(tokens: Iterable[str]) -> bool:
    return bool(_DIGIT.search("".join(tokens)))


def numbers(text: str) -> list[str]:
    return sorted(_NUMBER.findall(text))


def consolidated(texts: Iterable[str]) -> str:
    """One text that keeps every distinct statement of the others, in their order."""
    seen: set[Form] = set()
    paragraphs = []
    for text in texts:
        statements = [(form(part), part.strip()) for part in _SENTENCES.split(text) if part.strip()]
        fresh: list[str] = []
        for shape, statement in statements:
            # "It leaks" is another statement when it follows another sentence.
            if shape not in seen or (fresh and shape[0] in _POINTERS):
                fresh.append(statement)
        seen.update(shape for shape, _ in statements)
        paragraphs.append(text.strip() if len(fresh) == len(statements) else " ".join(fresh))
    return "\n\n".join(filter(None, paragraphs))
