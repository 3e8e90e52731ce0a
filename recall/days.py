"""Finds the memories that belong to the days which a query asks about."""

import numpy as np

from ebbtide.events.base import Status
from ebbtide.events.units import DAY_US
from ebbtide.projections.table import Array
from ebbtide.recall.population import Population
from ebbtide.recall.query import Query
from ebbtide.text.mentions import Unit, mentioned_days

_SLACK_DAYS = 3  # things are told after they happen


class Days:
    """Masks over all memories. One belongs to the days if it was said on them, or speaks of them."""

    def __init__(self, population: Population, query: Query) -> None:
        state, documents, m = population.state, population.index.documents, population.state.memories
        rows = population.mentioning
        unit, amount = (documents[name].take(rows).astype(np.int64) for name in ("mention", "mention_amount"))
        said = np.where(m["said"].take(rows) > 0, m["said_at"].take(rows), m["at"].take(rows)) // DAY_US
        starts, ends = mentioned_days(unit, amount, said)

        slack = _SLACK_DAYS if query.names_days and not query.only_days else 0
        self.within, self.changed, self.elsewhere = np.zeros((3, m.size), bool)
        for first, last in query.days:
            self.within |= _between(m["at"], first, last + slack)
            is_as_precise = ends - starts <= max(last - first, 6)
            self.within[rows[(starts <= last) & (ends >= first) & is_as_precise]] = True
            if query.asks_what_changed:
                edited = np.flatnonzero(m["edited"])
                self.changed[edited[_between(state.times["at"].take(m["edited"][edited] - 1), first, last)]] = True
        if query.asks_what_changed:
            successors = m["successor"][m["status"] == Status.SUPERSEDED.value].astype(np.intp) - 1
            is_news = m["is_in_change"] > 0
            is_news[successors[successors >= 0]] = True
            self.changed |= self.within & is_news
            self.within |= self.changed
        # An old "tomorrow" is not today's.
        self.elsewhere[rows[(unit == Unit.DAYS) & np.isin(amount, query.day_offsets)]] = True
        self.elsewhere &= ~self.within


def _between(times: Array, first: int, last: int) -> Array:
    return np.asarray((times >= first * DAY_US) & (times < (last + 1) * DAY_US))
