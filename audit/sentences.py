"""Each kind of event in plain words, and the details that go with it."""

from collections import Counter
from typing import Any

import msgspec

from ebbtide.events import debates as d
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Basis, LinkType, Question
from ebbtide.events.codec import AnyEvent, kind_of
from ebbtide.events.policy import Policy
from ebbtide.events.tasks import TaskAdded, TaskUpdated
from ebbtide.events.units import DAY_US, ONE, to_datetime
from ebbtide.projections.ids import id_of
from ebbtide.projections.state import Owner
from ebbtide.store.log import read
from ebbtide.store.store import Store

Described = tuple[str, dict[str, Any]]

_REASONS = {
    "out_of_energy": "energy {energy:.3f} is below {policy.decay.archive_below} after {idle_days:.0f} idle days",
    "nearly_out_of_energy": "energy {energy:.3f} is below {policy.decay.urgent_below} after {idle_days:.0f} idle days",
    "in_danger_zone": "energy {energy:.3f} is below {policy.decay.danger_high} after {idle_days:.0f} idle days",
    "pinned": "it is pinned",
    "touched_on_later_days": "it was touched on {days} days after it was saved, with energy {energy:.2f}",
    "used_often": "it was used {uses} times within {policy.promote.window_days} days",
    "new_cluster": "their cohesion is {cohesion:.2f} (the policy asks {policy.cluster.similarity})",
    "joins_cluster": "its cohesion is then {cohesion:.2f} (the policy asks {policy.cluster.similarity})",
    "restatement": "they differ only in spacing, case, articles, contractions or punctuation",
    "differs_in_value": "they are nearly identical but differ in a value",
    "differs_in_polarity": "one denies what the other says",
    "differs_in_swap": "they have the same words with two swapped",
    "may_say_the_same": "their similarity is {similarity:.2f}, but their wording differs",
    "shared_labels": "they share entities, tags or context",
    "similar_meaning": "their similarity is at least {weakest:.2f} (the policy asks {policy.relate.similarity})",
}


def _because(basis: Basis, policy: Policy) -> str:
    values = basis.plain_inputs()
    if "idle_us" in values:  # rounded down, or an energy just under a threshold would print as equal to it
        values["energy"] = basis.inputs.get("energy", 0) // 1000 / 1000
    try:
        template = _REASONS[basis.reason if basis.rule else ""]
        return template.format(policy=policy, idle_days=basis.inputs.get("idle_us", 0) / DAY_US, **values)
    except KeyError:
        return basis.reason.replace("_", " ")


def _memories(count: int) -> str:
    return "1 memory" if count == 1 else f"{count:,} memories"


def _owners(store: Store, rows: set[int]) -> str:
    counts = Counter(Owner(store.state.memories.owner[row]) for row in rows)
    parts = [
        _memories(count) if kind == Owner.MEMORY else f"{count:,} {kind.name.lower()}{'s' * (count > 1)}"
        for kind, count in sorted(counts.items())
    ]
    return " and ".join(parts) or _memories(0)


def describe(store: Store, position: int, body: AnyEvent, rows: list[int]) -> Described:
    words, details = _described(store, position, body, rows)
    if basis := getattr(body, "basis", None):
        words += f": {_because(basis, store.state.policy_at(position)[1])}"
    return f"{words}.", details


def _described(store: Store, position: int, body: AnyEvent, rows: list[int]) -> Described:
    def name(*some: int) -> str:
        return ", ".join(id_of(store.state, row) for row in some)

    match body:
        case v.Created() | v.PolicyChanged():
            words = "The store was created" if isinstance(body, v.Created) else "The policy was changed"
            return words, {"policy": msgspec.to_builtins(body.policy)}
        case v.EmbedderChosen():
            return f"Vectors come from {body.name} from here on", msgspec.structs.asdict(body)
        case v.Embedded():
            return f"Embedded {_memories(len(rows))}", {}
        case v.Remembered():
            verb = "Imported" if body.carried else "Saved"
            details = {"importance": body.importance / ONE, "pinned": body.pinned, "at": to_datetime(body.at)}
            return f"{verb} {name(body.memory)} with importance {body.importance / ONE:g}", details
        case v.Repeated():
            return f"Saved {name(body.memory)} again{', which counts as a use' * body.used}", {"used": body.used}
        case v.Touched():
            stronger = f", adding {body.step / ONE:g} to its strength" if body.step else ""
            return f"Touched {name(body.memory)}{stronger}", {"strength_step": body.step / ONE}
        case v.Recalled():
            used = [name(row) for row in body.used if row in rows]
            return f"A recall returned {_memories(len(rows))}; {len(used)} counted as used", {"used": used}
        case v.Edited():
            return _edit(body, name(body.memory))
        case v.Superseded():
            return f"{name(body.by)} superseded {name(body.memory)}", {"by": name(body.by)}
        case v.Forgotten():
            return f"Forgot {name(body.memory)}", {}
        case v.Erased():
            return f"Erased {_owners(store, set(rows) - set(body.released))} for good", {}
        case v.Answered():
            review = f"r{body.review}" if body.review else f"f{name(body.memory)}"
            verdict = body.verdict.name.lower()
            return f"Review {review} was answered: {verdict}", {"review": review, "verdict": verdict}
        case v.Consolidated():
            return f"Merged {name(*body.sources)} into the new memory {name(body.memory)}", {}
        case v.Undone():
            kind = kind_of(read(store.log, body.target).body)
            return f"Undid position {body.target} ({kind})", {"target": body.target}
        case TaskAdded():
            return f"Added task {name(body.task)}", {}
        case TaskUpdated():
            status = body.status.name.lower()
            return f"Task {name(body.task)} is now {status.replace('_', ' ')}", {"status": status}
        case d.DebateOpened():
            return f"Opened debate {name(body.debate)}", {}
        case d.DebateEmbedded():
            return f"Embedded the problem of debate {name(body.debate)}", {}
        case d.Argued():
            details = {"agent": body.agent, "round": body.round, "confidence": body.confidence / ONE}
            return f"Agent {body.agent} argued in round {body.round} of debate {name(body.debate)}", details
        case d.StepRecorded():
            return f"Recorded a workflow step of debate {name(body.debate)}", {}
        case d.DebateDecided():
            confidence = body.confidence / ONE
            return f"Decided debate {name(body.debate)} with confidence {confidence:g}", {"confidence": confidence}
        case d.OutcomeVerified():
            scores = [{"agent": s.agent, "right": s.right, "points": s.points / ONE} for s in body.scores]
            words = f"The decision of debate {name(body.debate)} proved {'right' if body.correct else 'wrong'}"
            return words, {"correct": body.correct, "scores": scores}
        case v.Flagged():
            urgency = body.urgency.name.lower()
            return f"Flagged {name(body.memory)} as {urgency}", {"urgency": urgency}
        case v.Archived():
            return f"Archived {name(body.memory)}", {}
        case v.Promoted():
            return f"Promoted {name(body.memory)} to long-term", {}
        case v.Clustered():
            where = f"cluster {body.cluster}" if body.cluster else "a new cluster"
            return f"Put {name(*body.members)} in {where}", {"cohesion": body.cohesion / ONE}
        case v.Linked():
            kind = body.links[0].type.name.lower()
            if body.links[0].type == LinkType.CUSTOM:
                kind = (store.keys.unseal(body.memory, body.sealed, position) or b"").decode()
            others = name(*(link.other for link in body.links))
            typed = f" as {kind}" if kind else ""
            return f"Linked {name(body.memory)} to {others}{typed}", {"type": kind or None}
        case v.Merged():
            return f"Merged {name(body.twin)} into {name(body.memory)}", {"twin": name(body.twin)}
        case v.Asked():
            about = name(*dict.fromkeys((body.other, body.memory)))
            question = body.question.name.lower()
            what = f"proposal to {body.action.name.lower()}" if body.question == Question.PROPOSAL else question
            return f"Opened review r{position}, a {what} about {about}", {
                "review": f"r{position}",
                "question": question,
            }


def _edit(body: v.Edited, name: str) -> Described:
    before = body.before
    changes = {
        "text": body.new_text,
        "labels": bool(body.sealed) and not body.new_text,
        "importance": body.importance != before.importance,
        "pin": body.pinned != before.pinned,
        "time": body.at != before.at,
    }
    changed = [what for what, differs in changes.items() if differs]
    details = {"changed": changed, "importance": body.importance / ONE, "pinned": body.pinned}
    return f"Changed the {' and '.join(changed)} of {name}", details
