"""The search index: a function of the state and of the content that it points to.

The index notes which version of each memory it holds, so it can follow any state, a past one included.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache

import numpy as np

from ebbtide.events.content import Content
from ebbtide.projections.search.keys import Field, as_label, key, scope_salt
from ebbtide.projections.search.metadata import amounts_key, fields_of, magnitude, metadata_keys
from ebbtide.projections.search.postings import Postings
from ebbtide.projections.search.vectors import Windows, unpacked
from ebbtide.projections.state import ERASED, Owner, State
from ebbtide.projections.table import Array, Table, column, spans
from ebbtide.text.mentions import CUES, first_mention
from ebbtide.text.sources import note_of
from ebbtide.text.traits import traits_of
from ebbtide.text.words import folded, language_and_words, word_keys

DEBATES = 1 << 32  # added to a scope's number for its debates, so that their words are counted apart

_KEPT_EXTREMES = 8
_GLANCED_AT = 256
_OF_CONTENT = (
    *("length", "traits", "language", "mention", "mention_amount", "bag"),
    *("sketch_low", "sketch_high", "author", "conversation", "before", "after"),
)
_ONE = np.uint64(1)
_BAG = np.uint64(0x2545F4914F6CDD1D)


class Documents(Table):
    """One row per memory or debate. Columns that name a memory hold its row + 1, and 0 for none."""

    revised = column("u4")  # the state's columns of these names, as of the last indexing
    vector = column("u4")
    length = column("u4")  # meaningful words
    traits = column("u1")  # of a turn in a conversation
    language = column("u1")
    mention = column("u1")  # the unit in which it speaks of a day, or 0
    mention_amount = column("i4")
    bag = column("u8")  # the key shared by all texts with exactly these meaningful words
    sketch_low = column("u8")  # a 128-bit Bloom filter of its words
    sketch_high = column("u8")
    author = column("u8")
    conversation = column("u8")  # the key of its conversation in the postings, or 0
    before = column("u4")  # its neighbours in that conversation
    after = column("u4")
    first_window = column("u4")
    windows = column("u4")


class Labels(Table):
    """Each memory's tags and context, for counting them across scopes, and the numbers and times in its metadata.

    A row of zeros is a dropped one.
    """

    memory = column("u4")
    field = column("u1")
    key = column("u8")  # of the label, or of the path to the number or time
    amount = column("f8")

    def adopt(self, arrays: Mapping[str, Array], size: int) -> None:
        super().adopt(arrays, size)
        self._extremes: dict[tuple[int, int], tuple[Array, Array]] = {}

    def put(self, row: int, content: Content) -> None:
        labels = [(Field.TAG, key(Field.TAG, tag), 0.0) for tag in content.tags]
        if content.context:
            labels.append((Field.CONTEXT, key(Field.CONTEXT, content.context), 0.0))
        for path, value in fields_of(content.metadata):
            if found := magnitude(value):
                labels.append((found[0], amounts_key(path, found[0]), found[1]))
        self._extremes.clear()
        for field, hashed, amount in dict.fromkeys(labels):
            entry = self.add()
            self.memory[entry], self.field[entry], self.key[entry] = row, field, hashed
            self._arrays["amount"][entry] = amount

    def extremes(self, key: int, size: int) -> tuple[Array, Array]:
        """The lowest and the highest amount that each memory has under this key, or NaN."""
        if (key, size) not in self._extremes:
            entries = np.flatnonzero(self["key"] == key)
            rows, amounts = np.minimum(self["memory"].take(entries), size, dtype=np.intp), self["amount"].take(entries)
            lowest = highest = np.full(size + 1, np.nan)  # the last is for memories later than a past state
            lowest[rows] = amounts
            if np.count_nonzero(lowest == lowest) < len(rows):
                highest = lowest.copy()
                np.fmin.at(lowest, rows, amounts)
                np.fmax.at(highest, rows, amounts)
            if len(self._extremes) >= _KEPT_EXTREMES:
                self._extremes.clear()
            self._extremes[key, size] = lowest[:size], highest[:size]
        return self._extremes[key, size]

    def drop(self, rows: Array) -> None:
        self._extremes.clear()
        dropped = np.isin(self["memory"], rows)
        for array in self.arrays().values():
            array[dropped] = 0

    def holders(self, key: int, size: int) -> Array:
        mask = np.zeros(size, bool)
        mask[self["memory"][self["key"] == key]] = True
        return mask

    def census(self, field: Field, mask: Array) -> tuple[Array, Array, Array]:
        """Among the masked memories: each distinct key, how many hold it, and one that does."""
        entries = np.flatnonzero(self["field"] == field.value)
        entries = entries[mask[self["memory"][entries]]]
        keys, firsts, counts = np.unique(self["key"][entries], return_index=True, return_counts=True)
        return keys, counts, self["memory"][entries[firsts]]


def author_names(author: str) -> list[str]:
    """What a query may call an author: the whole name, or the first of several."""
    parts = folded(author).split()
    return list(dict.fromkeys((" ".join(parts), *parts[:1])))


def _label_keys(content: Content) -> bytes:
    origin = content.author or content.conversation or content.source
    if not (content.tags or content.entities or content.context or content.metadata or origin):
        return b""
    keys = [key(Field.TAG, tag) for tag in content.tags]
    keys += [key(Field.ENTITY, entity.casefold()) for entity in content.entities]
    if content.context:
        keys.append(key(Field.CONTEXT, content.context))
    if content.tags or content.context:
        label_words = word_keys(" ".join((*content.tags, content.context or "")))
        keys += map(as_label, label_words)
    if content.author:
        keys += [key(Field.AUTHOR, name) for name in author_names(content.author)]
    if content.conversation:
        keys.append(key(Field.CONVERSATION, content.conversation))
    if content.source:
        keys += {key(Field.SOURCE, name) for name in (content.source, note_of(content.source))}
    if content.metadata:
        keys += metadata_keys(content.metadata)
    return b"".join([key.to_bytes(8, "little") for key in keys])


@cache
def _cues() -> tuple[Array, Array]:
    """The keys of the cues, and a table of their first 16 bits that rules out most other words at a glance."""
    keys, table = np.array([key for cue in CUES for key in word_keys(cue)], np.uint64), np.zeros(1 << 16, bool)
    table[keys >> np.uint64(48)] = True
    return np.sort(keys), table


def _is_a_cue(keys: Array) -> Array:
    """Whether each word may be part of a mention of a day. Searching a text for one costs more than indexing it."""
    cues, table = _cues()
    found: Array = table.take((keys >> np.uint64(48)).view(np.int64))
    suspects = keys[found]
    found[found] = cues.take(cues.searchsorted(suspects), mode="clip") == suspects
    return found


def searched_scopes(state: State, rows: Array) -> Array:
    m = state.memories
    return np.asarray(m["scope"][rows].astype(np.int64) + DEBATES * (m["owner"][rows] == Owner.DEBATE))


def vector_positions(state: State, rows: Array) -> Array:
    """Where the vectors of these memories and debates are logged; 0 for one that has none."""
    m, debates = state.memories, state.debates
    positions: Array = m["vector"][rows]
    if debates.size:
        is_debate = (m["owner"][rows] == Owner.DEBATE) & (m["status"][rows] != ERASED)
        logged = debates["vector"][debates["owner"].searchsorted(rows[is_debate])]
        positions[is_debate] = logged * (logged > state.meta.embedder_position)
    return positions


class Index:
    def __init__(self) -> None:
        self.documents = Documents()
        self.labels = Labels()
        self.postings = Postings()
        self.windows = Windows(0)
        self.embedder_position = 0
        self.changes_seen = 0  # how many rows of the state's table of changes

    def fork(self) -> "Index":
        forked = copy(self)
        forked.documents, forked.windows = self.documents.fork(), self.windows.fork()
        forked.labels, forked.postings = self.labels.fork(), self.postings.fork()
        return forked

    def is_untouched(self, state: State) -> bool:
        """Whether a glance shows that `stale` would find nothing, as after a link or a recall."""
        documents, m, changes = self.documents, state.memories, state.changes
        is_few = self.changes_seen and changes.size - self.changes_seen <= _GLANCED_AT
        if not is_few or documents.size < m.size or self.embedder_position != state.meta.embedder_position:
            return False
        for row in changes.memory[self.changes_seen : changes.size]:
            if m.owner[row] or documents.revised[row] != m.revised[row] or documents.vector[row] != m.vector[row]:
                return False
        return True

    def stale(self, state: State) -> tuple[Array, Array]:
        """Make room for the state's memories. Returns those whose content, and whose vectors, differ here."""
        documents, m = self.documents, state.memories
        documents.add(max(m.size - documents.size, 0))
        if self.embedder_position != state.meta.embedder_position:
            self.embedder_position, self.changes_seen = state.meta.embedder_position, 0
            self.windows = Windows(state.meta.dimensions)
            documents["vector"][:] = documents["windows"][:] = 0
        few = self.changes_seen and state.changes.size - self.changes_seen < m.size // 8
        changed = state.changes["memory"][self.changes_seen :]
        # Without counts, `unique` imports numpy.ma, which a short command would feel.
        rows = np.unique(changed, return_counts=True)[0] if few else np.flatnonzero(m["revised"])
        return (
            rows[documents["revised"][rows] != m["revised"][rows]].astype(np.int64),
            rows[documents["vector"][rows] != vector_positions(state, rows)].astype(np.int64),
        )

    def has_text(self, start: int, stop: int) -> Array:
        """Which of these rows it holds a text for. A past state still calls current what has been erased since."""
        bags, found = self.documents["bag"][start:stop], np.zeros(stop - start, bool)
        np.not_equal(bags, 0, out=found[: len(bags)])
        return found

    def find(self, scope: int, keys: Sequence[int]) -> list[tuple[Array, Array]]:
        """Postings in one scope. They may name memories of any status, and ones later than a past state."""
        salt = scope_salt(scope)
        return self.postings.find(np.array([key ^ salt for key in keys], np.uint64))

    def put_contents(self, state: State, rows: Array, contents: Sequence[Content | None]) -> None:
        """Index these versions in place of any earlier ones. None leaves nothing of the memory behind."""
        documents = self.documents
        is_new = documents["revised"][rows] == 0
        if not is_new.all():
            self.postings.remove(rows[~is_new])
            self.labels.drop(rows[~is_new])
        documents["revised"][rows] = state.memories["revised"][rows]
        left = documents["conversation"][rows]
        for name in _OF_CONTENT:
            documents[name][rows] = 0
        if present := [content for content in contents if content is not None]:
            self._add(state, rows[[content is not None for content in contents]], present)
        self._thread(np.union1d(left, documents["conversation"][rows]))

    def _add(self, state: State, rows: Array, present: list[Content]) -> None:
        documents = self.documents
        for row, content in zip(rows.tolist(), present, strict=True):
            if content.tags or content.context or content.metadata:
                self.labels.put(row, content)
        documents["traits"][rows] = [traits_of(c.text) if c.conversation else 0 for c in present]
        documents["author"][rows] = [key(Field.AUTHOR, c.author) if c.author else 0 for c in present]

        languages, words = zip(*(language_and_words(content.text) for content in present), strict=True)
        documents["language"][rows] = languages
        packed = list(map(bytes.__add__, words, map(_label_keys, present)))
        keys = np.frombuffer(b"".join(packed), np.uint64)
        sizes = np.array([len(part) // 8 for part in packed])
        starts = np.cumsum(sizes) - sizes
        bags = self._describe(rows, keys, starts)
        for place in np.flatnonzero(
            np.logical_or.reduceat(_is_a_cue(keys), starts) | (np.array(languages) > 0)
        ).tolist():
            documents.mention[rows[place]], documents.mention_amount[rows[place]] = first_mention(
                present[place].text
            ) or (0, 0)
        salts = np.fromiter(map(scope_salt, searched_scopes(state, rows).tolist()), np.uint64)
        talks = np.array([key(Field.CONVERSATION, c.conversation) if c.conversation else 0 for c in present], np.uint64)
        documents["conversation"][rows] = (talks ^ salts) * (talks > 0)
        self.postings.add(
            np.concatenate((keys ^ np.repeat(salts, sizes), bags ^ salts)),
            np.concatenate((np.repeat(rows, sizes), rows)),
        )

    def _describe(self, rows: Array, keys: Array, starts: Array) -> Array:
        documents = self.documents
        meaningful = ~keys & _ONE
        documents["length"][rows] = np.add.reduceat(meaningful, starts)
        bits, high = meaningful << (keys >> np.uint64(58)), keys >> _ONE & _ONE
        documents["sketch_high"][rows] = np.bitwise_or.reduceat(bits * high, starts)
        documents["sketch_low"][rows] = np.bitwise_or.reduceat(bits * (high ^ _ONE), starts)
        bags: Array = np.add.reduceat(keys * meaningful, starts) ^ _BAG
        documents["bag"][rows] = bags
        return bags

    def _thread(self, conversations: Array) -> None:
        """Chain the turns of these conversations afresh, in the order of saving, as a rebuilt index would."""
        before, after = self.documents["before"], self.documents["after"]
        for rows, _ in self.postings.find(conversations[conversations > 0]):
            turns = np.sort(rows, kind="stable").astype(np.int64)
            before[turns[:1]] = after[turns[-1:]] = 0
            before[turns[1:]], after[turns[:-1]] = turns[:-1] + 1, turns[1:] + 1

    def put_vectors(self, state: State, rows: Array, stored: Sequence[bytes]) -> None:
        """Replace the vectors of these memories. Empty bytes leave one with none."""
        documents, dimensions = self.documents, self.windows.dimensions
        self.windows.drop(self.windows_of(rows))
        counts = np.array([len(part) // (dimensions + 4) for part in stored])
        documents["vector"][rows] = vector_positions(state, rows)
        documents["windows"][rows] = counts
        if counts.any():
            first = self.windows.append(np.repeat(rows, counts), unpacked(b"".join(stored), dimensions))
            documents["first_window"][rows] = first + np.cumsum(counts) - counts

    def windows_of(self, rows: Array) -> Array:
        firsts, counts = self.documents["first_window"].take(rows), self.documents["windows"].take(rows)
        return firsts if (counts == 1).all() else spans(firsts, counts)
