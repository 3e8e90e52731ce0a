"""How long each route of the audit page takes, through the real application and its guard."""

import statistics
import time
from collections.abc import Callable

from starlette.testclient import TestClient

from ebbtide import Memory
from ebbtide.interfaces.mcp.http import app


def run(memory: Memory, queries: list[str], *, repeats: int = 7) -> dict[str, float]:
    """Median milliseconds by route. Memories are forgotten and brought back, and reviews dismissed."""
    client = TestClient(app(memory, allow_erase=True, rate_limit=10**6), base_url="http://127.0.0.1")
    records, last = memory.list(None, limit=repeats, order="energetic"), memory.position
    if len(records) < repeats:
        raise SystemExit(f"the page's benchmark needs a store with at least {repeats} memories")
    scope = records[0].scope
    # Each is new to the server, which keeps only its last view of the past.
    pasts = [max(last * (n + 1) // (repeats + 1), 1) for n in range(repeats)]
    figures: dict[str, float] = {}

    def get(route: str, **parameters: str | int) -> object:
        return client.get(f"/api/{route}", params=parameters).raise_for_status().json()

    def post(route: str, **body: object) -> dict[str, int]:
        return dict(client.post(f"/api/{route}", json=body).raise_for_status().json())

    def measure(name: str, request: Callable[[int], object], times: int = repeats) -> None:
        spans = []
        for n in range(times):
            start = time.perf_counter()
            request(n)
            spans.append(time.perf_counter() - start)
        if spans:
            figures[name] = round(statistics.median(spans) * 1000, 2)

    def plainly(route: str) -> Callable[[int], object]:
        return lambda _: get(route)

    for route in ("position", "session", "timeline", "memories", "feed", "reviews", "ledger", "conversations"):
        measure(route, plainly(route))
    measure("timeline, one scope", lambda _: get("timeline", scope=scope))
    measure("feed, one scope", lambda _: get("feed", scope=scope))
    measure("feed, every event", lambda _: get("feed", show="all"))
    measure("memories, by energy in a tier", lambda _: get("memories", order="energetic", tier="short_term"))
    measure("memories, search", lambda n: get("memories", q=queries[n]))
    measure("memories, search in any status", lambda n: get("memories", q=queries[n], status="any"))
    measure("memories, by a loosely typed tag", lambda _: get("memories", tags="#Work"))
    measure("reviews, a hundred", lambda _: get("reviews", limit=100))
    measure("memory", lambda n: get("memory", id=records[n].id))
    measure("moment, a new position", lambda n: get("moment", position=pasts[n]))
    measure("memories, at that position", lambda _: get("memories", position=pasts[-1]))
    measure("memories, search at that position", lambda n: get("memories", q=queries[n], position=pasts[-1]))
    measure("memories, search at a new position", lambda n: get("memories", q=queries[n], position=pasts[n]))
    debates = memory.decisions.debates(scope=None, limit=repeats)
    measure("debate", lambda n: get("debate", id=debates[n].id), len(debates))
    agents = memory.decisions.ratings(scope=None)[:repeats]
    measure("rating", lambda n: get("rating", agent=agents[n].agent_id, scope=agents[n].scope), len(agents))
    measure("erase, preview", lambda n: post("erase", id=records[n].id))
    forgotten: list[int] = []
    measure("forget", lambda n: forgotten.append(post("forget", id=records[n].id)["position"]))
    measure("undo", lambda n: post("undo", position=forgotten[n]))
    reviews = memory.reviews(limit=repeats)
    measure("resolve", lambda n: post("resolve", review=reviews[n].id, verdict="dismiss"), len(reviews))
    return figures
