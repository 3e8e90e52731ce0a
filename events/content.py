"""The content of a memory, such as its text and tags, which events hold in encrypted form."""

from typing import Any
from unicodedata import normalize

import msgspec

from ebbtide.events.limits import MAX_LABELS, MAX_METADATA_BYTES


def _united(own: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    """A label that differs from one of its own only in Unicode form is not another."""
    known = {normalize("NFC", label) for label in own}
    return own + tuple(label for label in others if normalize("NFC", label) not in known)


class Content(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True, gc=False):
    """Everything about one version of a memory that came from its caller."""

    text: str
    tags: tuple[str, ...] = ()
    entities: tuple[str, ...] = ()
    extracted: bool = False  # the entities were found in the text, and follow it through edits
    dated: bool = False  # the caller gave `at`
    context: str | None = None
    source: str | None = None
    author: str | None = None
    conversation: str | None = None
    key: str | None = None
    metadata: dict[str, Any] = {}

    def including(self, other: "Content") -> "Content":
        """This content, plus whatever labels and metadata only `other` has."""
        return msgspec.structs.replace(
            self,
            tags=_united(self.tags, other.tags),
            entities=_united(self.entities, other.entities),
            extracted=self.extracted and other.extracted,
            context=self.context or other.context,
            source=self.source or other.source,
            metadata=other.metadata | self.metadata,
        )

    def within_limits(self) -> bool:
        """What callers supply is checked on the way in, but a union of two contents can outgrow that."""
        labels = max(len(self.tags), len(self.entities))
        return labels <= MAX_LABELS and len(msgspec.json.encode(self.metadata)) <= MAX_METADATA_BYTES


encode_content = msgspec.msgpack.Encoder().encode
decode_content = msgspec.msgpack.Decoder(Content).decode
