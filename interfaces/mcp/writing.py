"""The tools that write. A docstring here is what the model is told.

Every id goes through `binding.record` first, so that no refusal reveals a memory of another scope.
"""

import time
from collections import Counter
from itertools import chain
from typing import Any, Literal

from mcp.server import MCPServer

from ebbtide import Changed, InvalidInputError, NotFoundError, Review
from ebbtide.events import limits
from ebbtide.interfaces.mcp import replies, saving, views
from ebbtide.interfaces.mcp.arguments import Count, Fraction, Tags, expiry
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.hints import ADDS, REMOVES, REPLACES
from ebbtide.interfaces.mcp.replies import NOTE, REPLY_BYTES, Reply, excerpt

_ON_CONFLICT = "If the new memory replaces a conflicting one, store it again with supersedes set to that one's id."
_ON_A_CHANGE = (
    "If one in mayOutdate is no longer true, store this again with supersedes set to its id. Else do nothing."
)
_REVISE_SECONDS = 20  # clients give up on a call after about a minute


def register(server: MCPServer[Any], binding: Binding) -> None:
    memory = binding.memory

    def reachable(id: str) -> str:
        binding.record(id)
        return id

    def standing(changed: Changed) -> Reply:
        now = memory.get(changed.id)
        state = {"status": now.status, "tier": now.tier, "energy": round(now.energy, 3), "uses": now.uses}
        return {"id": changed.id, "position": changed.position, **state}

    @server.tool(annotations=REPLACES)
    def memory_store(
        content: str,
        context: str | None = None,
        tags: Tags = None,
        importance: Fraction | None = None,
        metadata: dict[str, Any] | None = None,
        supersedes: str | None = None,
        expires: str | None = None,
        personal: bool = False,
    ) -> Reply:
        """Save one lasting fact, preference or decision as a sentence that stands alone. Skip small talk, secrets
        and what you just recalled. `context`: project or topic. `importance`: 0-1, default 0.5. When a fact has
        changed, pass the old memory's id as `supersedes`. `expires`: ISO date or time."""
        text, warning = saving.admitted(content, context, tags, metadata)
        saved = memory.remember(
            text,
            scope=saving.destination(binding, personal, supersedes),
            context=context,
            tags=tags or (),
            importance=0.5 if importance is None else importance,
            metadata=metadata,
            supersedes=supersedes or None,
            expires=expiry(expires) if expires else None,
        )
        reply: Reply = {"id": saved.id, "position": saved.position, "repeat": saved.repeat}
        reply["similar"] = [excerpt(other) for other in saved.similar if other.relation != "conflict"]
        reply["conflicts"] = [excerpt(other) for other in saved.similar if other.relation == "conflict"]
        named = {other.id for other in saved.similar}
        earlier = [] if supersedes or saved.repeat else saved.may_outdate
        # One that is listed above goes by its id alone.
        may_outdate = [{"id": other.id} if other.id in named else excerpt(other) for other in earlier]
        extras = {"superseded": supersedes, "mayOutdate": may_outdate, "note": (named or earlier) and NOTE}
        extras["hint"] = _ON_CONFLICT if reply["conflicts"] else earlier and _ON_A_CHANGE
        extras["warning"] = " ".join(filter(None, [warning, expires and saving.already_expired(binding, saved.id)]))
        return reply | {name: value for name, value in extras.items() if value}

    @server.tool(annotations=ADDS)
    def memory_touch(id: str, boost: bool = False) -> Reply:
        """Mark a memory as useful, so that it lasts. Boost also strengthens it."""
        return standing(memory.touch(reachable(id), boost=boost))

    @server.tool(annotations=REPLACES)
    def memory_update(
        id: str,
        content: str | None = None,
        context: str | None = None,
        tags: Tags = None,
        importance: Fraction | None = None,
        metadata: dict[str, Any] | None = None,
        pinned: bool | None = None,
        expires: str | None = None,
    ) -> Reply:
        """Correct a memory: given fields are replaced, and "" clears `expires`. Pinned ones are never archived.
        For a fact that changed, use memory_store with supersedes."""
        if all(given is None for given in (content, context, tags, importance, metadata, pinned, expires)):
            raise InvalidInputError("give at least one field to change")
        id = reachable(id)
        text, warning = (None, None) if content is None else saving.admitted(content, context, tags, metadata)
        changed = memory.update(
            id,
            text=text,
            context=context,
            tags=tags,
            importance=importance,
            metadata=metadata,
            pinned=pinned,
            expires=expiry(expires) if expires else None if expires is None else "",
        )
        return standing(changed) | ({"warning": warning} if warning else {})

    @server.tool(annotations=ADDS)
    def memory_relate(source: str, target: str, type: str = "related") -> Reply:
        """Link two memories by id, with a type such as causes or contradicts."""
        changed = memory.relate(reachable(source), reachable(target), type)
        return {"source": changed.id, "target": target, "type": type, "position": changed.position}

    @server.tool(annotations=REMOVES)
    def memory_forget(id: str) -> Reply:
        """Hide a wrong or unwanted memory from recall. Its owner can undo this."""
        return standing(memory.forget(reachable(id)))

    @server.tool(annotations=REPLACES)
    def memory_review(
        id: str | None = None,
        verdict: Literal["merge", "supersede", "keep_older", "keep", "dismiss", "accept"] | None = None,
        limit: Count = 10,
    ) -> Reply:
        """List open questions: conflicts, changes, duplicates, fading memories. To settle one, pass its
        id and a verdict: supersede keeps the newer, keep both."""
        if not id and verdict is None:
            most = limits.count(limit, "limit")
            queues = (memory.reviews(scope, limit=min(most, views.PAGE) + 1) for scope in reversed(binding.scopes))
            found = sorted(chain(*queues), key=lambda review: review.kind == "fading")
            shown = replies.fitting(map(_review, found[:most]))
            more = {"hint": "More are waiting: settle these, then list again."} if len(shown) < len(found) else {}
            return {"note": NOTE, "reviews": shown, "truncated": bool(more), **more}
        if not id or verdict is None:
            raise InvalidInputError("to settle a review, give both its id and a verdict")
        if id.startswith("fm"):
            reachable(id[1:])
        elif binding.access.scopes is not None and all(id != each.id for each in _waiting(binding)):
            raise NotFoundError(f"there is no open review with the id {id!r}")
        return standing(memory.resolve(id, verdict)) | {"review": id, "verdict": verdict}

    @server.tool(annotations=REPLACES)
    def memory_consolidate(context: str | None = None) -> Reply:
        """Tidy up now: merge restatements, link, promote and archive. Returns the decisions, and recurring tags
        and a summary within `context`."""
        deadline = time.monotonic() + _REVISE_SECONDS
        reports = [
            memory.consolidate(scope=scope, context=context, revise_seconds=max(deadline - time.monotonic(), 0))
            for scope in reversed(binding.scopes)
        ]
        foremost = sorted(chain(*(each.most_important for each in reports)), key=lambda each: -each.importance)
        important: list[Reply] = [{**excerpt(each), "importance": each.importance} for each in foremost]
        tags = Counter(views.summed(each.recurring_tags for each in reports))
        recurring = ({"tag": tag, "count": count} for tag, count in tags.most_common())
        decided = chain(*(each.decisions for each in reports))
        # Those that most need a second look come first, as the list may be cut.
        ranked = sorted(decided, key=lambda each: (not each.flagged, each.kind in ("linked", "clustered")))
        decisions = replies.fitting(map(views.event, ranked), REPLY_BYTES // 3)
        reply: Reply = {
            "note": NOTE,
            "recurringTags": replies.fitting(recurring, REPLY_BYTES // 8),
            "summary": "\n".join(f"- {' '.join(each['content'].split())}" for each in important),
            "mostImportant": important,
            "counts": views.summed(each.counts for each in reports),
            "decisions": decisions,
            "pendingReviews": sum(each.reviews for each in reports),
            "truncated": len(decisions) < len(ranked),
        }
        if reply["truncated"]:
            reply["hint"] = "`counts` covers every decision. memory_history gives those about any one memory."
        # A pass over one scope moves no checkpoint, so a backlog alone does not show that work was left.
        cut_short = binding.scopes if time.monotonic() >= deadline else ()
        if left := sum(memory.stats(scope).backlog["revise"] for scope in cut_short):
            reply["notice"] = f"Memories still to be checked for changed facts: {left}. That goes on in the background."
        return reply | views.problems(binding, reports[-1].problems)


def register_erase(server: MCPServer[Any], binding: Binding) -> None:
    @server.tool(annotations=REMOVES)
    def memory_erase(id: str) -> Reply:
        """Destroy a memory and its versions, with no undo. Only when the user asks."""
        binding.record(id)
        erasure = binding.memory.erase(id)
        lists = {"erased": erasure.ids, "released": erasure.released, "unreached": erasure.unreached}
        shown = {name: replies.fitting(items, REPLY_BYTES // 4) for name, items in lists.items()}
        cut = any(len(shown[name]) < len(items) for name, items in lists.items())
        return {"position": erasure.position, "count": len(erasure.ids), **shown, "truncated": cut}


def _waiting(binding: Binding) -> list[Review]:
    """The reviews of the caller's scopes that wait for a verdict."""
    kinds = ("conflict", "duplicate", "proposal")
    return [review for scope in binding.scopes for kind in kinds for review in binding.memory.reviews(scope, kind=kind)]


def _review(review: Review) -> Reply:
    asked = {"id": review.id, "kind": review.kind, "question": review.question, "verdicts": list(review.verdicts)}
    return asked | {"memories": [excerpt(record) for record in review.memories]}
