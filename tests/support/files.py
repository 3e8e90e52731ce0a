"""Writes the files that the tests of importing read."""

import json


def write(folder, files):
    """Text is written as it is, and anything else as JSON, or as JSON Lines if the name says so."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str):
            rows = content if name.endswith(".jsonl") else [content]
            content = "".join(json.dumps(row) + "\n" for row in rows)
        path.write_bytes(content.encode())
    return folder


def saved(memory, *fields, scope=None):
    """The current memories in the order of saving, each as its text or as the fields that are named."""
    records = sorted(memory.list(scope), key=lambda record: record.id)
    return [tuple(getattr(each, name) for name in fields) if fields else each.text for each in records]


def notes_of(report):
    return "\n".join(note.message for note in report.notes)
