"""Groups of memories that are about the same thing. A memory is in at most one."""

from ebbtide.projections.state import CURRENT, State


def _chain(state: State, cluster: int) -> list[int]:
    rows, row = [], state.clusters.first_member[cluster - 1] - 1
    while row >= 0:
        rows.append(row)
        row = state.memories.next_member[row] - 1
    return rows


def members(state: State, cluster: int) -> list[int]:
    return [row for row in _chain(state, cluster) if state.memories.status[row] == CURRENT]


def size(state: State, cluster: int) -> int:
    """Hidden members count, since an undo can bring them back."""
    return len(_chain(state, cluster))


def leave(state: State, row: int) -> None:
    m = state.memories
    if cluster := m.cluster[row]:
        chain = _chain(state, cluster)
        if chain[0] == row:
            state.clusters.first_member[cluster - 1] = m.next_member[row]
        else:
            m.next_member[chain[chain.index(row) - 1]] = m.next_member[row]
        m.cluster[row] = m.next_member[row] = 0
