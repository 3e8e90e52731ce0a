"""What a text asserts: its sentences without code, tables or markup, and the names in them."""

import re
from dataclasses import dataclass

from ebbtide.events.lazy import lazy, lazy_pattern
from ebbtide.text import wording
from ebbtide.text.words import STOP_WORDS, folded

_LINK = r"!?\[([^\[\]\n]*)\](?:\([^()\s]*\)|\[[^\[\]\n]*\])"
_NOT_PROSE = lazy_pattern(
    r"^[ \t]*(```|~~~)(?s:.*?)(\1|\Z)"  # a fenced block
    r"|^[ \t]*(\||<[/!a-z]).*[|>][ \t]*$"  # a row of a table, or a line of HTML
    r"|<!--(?s:.*?)(-->|\Z)|\{\{[^{}\n]*\}\}",  # a comment, or a slot of a template
    re.MULTILINE,
)
_QUOTED = lazy_pattern(rf"{_LINK}|`[^`\n]+`")
_MARKUP = lazy_pattern(r"[`~|<{\[]")  # whatever the two patterns above find has one of these
# It passes over plain lower-case words by itself, which takes half the time.
_NAME = lazy_pattern(r" (?<=[^\s.!?] )[(\"“]?(?![a-z][a-z'-]*(?![\w'-]))([^\W\d_][\w'-]*)|`([^`\s]+)`")


def has_markup(text: str) -> bool:
    return bool(_MARKUP.search(text))


@dataclass(frozen=True)
class Statement:
    """A text, with each reading of it computed when it is first needed."""

    text: str

    @lazy
    def prose(self) -> str:
        """Two commands or two tables that differ are two examples, so only the sentences around them can disagree."""
        if not has_markup(self.text):
            return self.text
        text = _NOT_PROSE.sub("", self.text)
        around, quoted = _QUOTED.subn("", text)
        return "" if quoted and not any(map(str.isalpha, around)) else re.sub(_LINK, r"\1", text)

    @lazy
    def whole_form(self) -> wording.Form:
        return wording.form(self.text)

    @lazy
    def form(self) -> wording.Form:
        """The form of the prose."""
        return self.whole_form if self.prose == self.text else wording.form(self.prose)

    @lazy
    def names(self) -> set[str]:
        """The words that are quoted as code, or have a capital inside a sentence. They are given in lower case."""
        found = (code or word for word, code in _NAME.findall(self.prose) if code or not word.islower())
        return {name.lower() for name in found} - STOP_WORDS

    def has_the_values_of(self, other: "Statement") -> bool:
        """Whether both have sentences, with the same numbers and no name in the place of another."""
        if wording.numbers(self.text) != wording.numbers(other.text) or not (self._has_words and other._has_words):
            return False
        return self._is_named_in(other) or other._is_named_in(self)

    @property
    def _has_words(self) -> bool:
        return any(map(str.isalpha, self.prose)) or bool(self.form)  # a form is slow to make

    def _is_named_in(self, other: "Statement") -> bool:
        text = folded(other.text)
        return all(name in text for name in set(map(folded, self.names - other.names)).difference(text.split()))
