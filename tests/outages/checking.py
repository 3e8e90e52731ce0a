"""Judges the recorded history against the log as it ended."""

from collections import Counter

from ebbtide.store.shared.cache import FRESH_SECONDS


def violations(history, texts, positions, titles):
    """By id, `texts` has what each memory or task says now ("" once erased), and `positions` where it was added."""
    of = {kind: [each for each in history if each["kind"] == kind] for kind in {each["kind"] for each in history}}
    writes = of.get("save", []) + of.get("task", [])
    by_id, doomed = {each["id"]: each for each in writes}, {each["id"] for each in of.get("erasing", ())}
    erased_at = {each["id"]: each["ended"] for each in reversed(of.get("erase", ()))}
    yield from (f"a machine failed: {each}" for each in of.get("crash", []) + of.get("not_found", []))
    yield from (f"doubled: {title}" for title, times in Counter(titles).items() if times > 1)
    if len(by_id) < len(writes):
        yield "two writes were given one id"
    for write in writes:
        id = write["id"]
        allowed = {""} if id in erased_at else {write["text"], ""} if id in doomed else {write["text"]}
        if texts.get(id) not in allowed:
            yield f"lost, changed or not erased: {write} is now {texts.get(id)!r}"
        if write["kind"] == "task" and positions.get(id) != write["position"]:
            yield f"moved: {write} is at {positions.get(id)}"
    latest_start = 0
    for write in sorted(writes, key=lambda each: positions.get(each["id"], 0)):
        if write["ended"] < latest_start:
            yield f"out of order: {write} was finished before an earlier one in the log began"
        latest_start = max(latest_start, write["began"])
    for read in of.get("read", ()):
        id, saved = read["id"], by_id[read["id"]]
        if read["text"] and read["text"] != saved["text"]:
            yield f"another text was served: {read}"
        if not read["stale"] and read["text"] and read["began"] > erased_at.get(id, float("inf")):
            yield f"an erased text was served: {read}"
        if not read["stale"] and read["text"] is None and read["began"] > saved["ended"] + FRESH_SECONDS:
            yield f"a stale read did not say so: {read}"
