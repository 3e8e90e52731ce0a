"""Clusters and links: the events that say which memories belong together."""

from operator import attrgetter

from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, LinkType
from ebbtide.events.units import ONE
from ebbtide.projections import clusters, links
from ebbtide.projections.kinds.base import DecisionKind, Replica, Sentence, Subject
from ebbtide.projections.kinds.context import Logged, Rerun
from ebbtide.projections.state import Change, State

_NOTED, _LINK, _CLUSTER = int(Change.NOTED), Action.LINK, Action.CLUSTER
_other = attrgetter("other")


class Clustered(DecisionKind[v.Clustered]):
    replica = Replica.LOG_ONLY
    undo_first = ()
    in_quick_replay = worth_a_review = False

    def fold(self, state: State, event: v.Clustered, at: int, origin: str) -> None:
        m, table = state.memories, state.clusters
        cluster = event.cluster or table.add() + 1
        table.cohesion[cluster - 1] = event.cohesion
        for row in event.members:
            m.cluster[row], m.next_member[row] = cluster, table.first_member[cluster - 1]
            table.first_member[cluster - 1] = row + 1
            state.note_change(row, _NOTED)

    def sentence(self, event: v.Clustered, logged: Logged) -> Sentence:
        where = f"cluster {event.cluster}" if event.cluster else "a new cluster"
        return f"Put {logged.ids(*event.members)} in {where}", {"cohesion": event.cohesion / ONE}

    def subjects(self, event: v.Clustered) -> list[Subject]:
        return [(_CLUSTER, row, row) for row in event.members]

    def rows(self, event: v.Clustered) -> set[int]:
        return set(event.members)

    def fits(self, state: State, event: v.Clustered) -> bool:
        size = len(event.members) + (clusters.size(state, event.cluster) if event.cluster else 0)
        taken = any(state.memories.cluster[row] for row in event.members)
        return size <= state.meta.policy.cluster.max_members and not taken


def _type_name(event: v.Linked, logged: Logged) -> str:
    """Empty if it is a custom one that has been erased."""
    kind = event.links[0].type
    return logged.unsealed(event.memory, event.sealed).decode() if kind == LinkType.CUSTOM else kind.name.lower()


class Linked(DecisionKind[v.Linked]):
    replica = Replica.LOG_ONLY
    undo_first = ()
    in_quick_replay = False

    def fold(self, state: State, event: v.Linked, at: int, origin: str) -> None:
        is_automatic = event.basis is not None
        for link in event.links:
            links.add_link(state, event.memory, link.other, link.type, link.strength, automatic=is_automatic)
            state.note_change(link.other, _NOTED)
        state.note_change(event.memory, _NOTED)

    def sentence(self, event: v.Linked, logged: Logged) -> Sentence:
        name, others = _type_name(event, logged), logged.ids(*(link.other for link in event.links))
        return f"Linked {logged.ids(event.memory)} to {others}{f' as {name}' if name else ''}", {"type": name or None}

    def subjects(self, event: v.Linked) -> list[Subject]:
        return [(_LINK, event.memory, link.other) for link in event.links]

    def rows(self, event: v.Linked) -> set[int]:
        return {event.memory, *map(_other, event.links)}

    def fits(self, state: State, event: v.Linked) -> bool:
        counts, most = state.memories.automatic_links, state.meta.policy.relate.max_links
        taken = {(edge.other, state.links.type[edge.entry]) for edge in links.edges(state, event.memory)}
        for link in event.links:
            if counts[link.other] >= most or (link.other, link.type) in taken:
                return False
        return bool(counts[event.memory] + len(event.links) <= most)

    def rerun(self, event: v.Linked, run: Rerun) -> None:
        for link in event.links:
            if run.survivor(event.memory) != run.survivor(link.other):
                run.link(event.memory, link.other, _type_name(event, run.original) or "erased", link.strength)
