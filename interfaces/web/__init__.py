"""The audit page: static files, and the JSON that they read and post."""

from starlette.routing import BaseRoute, Route

from ebbtide import Memory
from ebbtide.interfaces.web import changes, conversations, feed, ledger, memories, overview, reviews
from ebbtide.interfaces.web.calls import Site
from ebbtide.interfaces.web.http import changing, reading, static_files

__all__ = ["routes"]


def routes(memory: Memory) -> list[BaseRoute]:
    """The page at "/", its files under /static/ and its JSON under /api/.

    The server must put the caller's `Access` in `request.state.access` for everything under /api/.
    """
    site, files = Site(memory), static_files()
    reads = {
        "session": overview.session,
        "position": overview.position,
        "timeline": overview.timeline,
        "moment": overview.moment,
        "memories": memories.search,
        "memory": memories.one,
        "feed": feed.feed,
        "reviews": reviews.queue,
        "ledger": ledger.ledger,
        "debate": ledger.debate,
        "rating": ledger.rating,
        "conversations": conversations.latest,
        "conversation": conversations.one,
    }
    writes = {
        "remember": changes.remember,
        "update": changes.update,
        "forget": changes.forget,
        "erase": changes.erase,
        "resolve": changes.resolve,
        "resolve_many": changes.resolve_many,
        "undo": changes.undo,
        "undo_many": changes.undo_many,
    }
    return [
        Route("/", files),
        Route("/static/{name}", files),
        *(Route(f"/api/{name}", reading(site, answer)) for name, answer in reads.items()),
        *(Route(f"/api/{name}", changing(site, answer), methods=["POST"]) for name, answer in writes.items()),
    ]
