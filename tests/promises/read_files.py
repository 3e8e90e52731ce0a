"""Imports a folder of files, and indexes it as a workspace. It uses the public API alone, so any release can run it.

python tests/promises/read_files.py FOLDER
"""

import json
import sys
from pathlib import Path

from ebbtide import Memory
from ebbtide.assistant import Workspace
from ebbtide.transfer import import_path

NOTES = """\
---
tags: [kiln]
---
Studio
======
<!-- reviewed in May -->
The café is shut.
2. A number that interrupts
• A typed bullet

Two lines
above a rule
---

## Glazes ##
### Blue
1. Weigh
  - under a number, by two spaces

   ```sh
   # not a heading

   make
   ```
2. Sieve
lazily

> A quote
> # with a hash

| Cone | °C |
|---|---|
| 6 | 1222 |

<details>
## Inside HTML
</details>

!!! note

    ~~~
    one

    two
    ~~~

<!--
An old idea

- and its item
```
kept

whole
```
-->

[kiln]: kiln.md
* * *
# Empty
"""
ROWS = [{"text": "Crème {brûlée}", "at": 1767225600, "weight": 0.1, "sizes": [1, {"cm": 2}]}, {"text": "Tab\tand 😀"}]
FILES = {
    "MEMORY.md": NOTES.encode(),
    "memory/2026-01-05.md": "# Monday\r\n\r\n- Zoë’s “blue” costs 4 €\r\n".encode("cp1252"),
    "users/ana.md": "倉庫の鍵は受付にある\n".encode("utf-16"),
    "mixed.md": "Zoë à Zürich\n\n".encode() + b"caf\xe9\n",
    "list.txt": "Buy clay\nFix the façade\n".encode("utf-16-be"),
    "array.json": json.dumps(ROWS).encode(),
    "wrapped.json": json.dumps({"results": [{"memory": "Likes tea", "user_id": "bo"}]}, indent=2).encode(),
    "lines.jsonl": b'{"messages": [{"role": "user", "content": "Where is the van?"}]}\n',
    "table.csv": "text;date\nCafé, open;31.01.2026\n".encode("cp1252"),
}
# These are read better now, and must still add nothing to a store that has them as they were read then.
MENDED = {
    "twice.md": "---\ntags: [a]\n---\n---\ntitle: Slip\ndate: 2026-01-02\n---\nSlip is sieved.\n",
    "invalid.md": "---\ndate: 2026-01-02\ntags: [a\nA stray line\n---\nThe wheel squeaks.\n",
    "Ines.md": "## Food\nAsked [[Tomas]] about nuts. #diet\n\nLikes:\n- Figs\n- Rye\n",
    "secret.json": json.dumps([{"role": "user", "content": "Log in with DB_PASSWORD=tr0ub4dor9"}]),
    "long.txt": " ".join(map(str, range(30_000))),
    "diary.txt": "2026-01-05 09:00 - Kiln: lit\n2026-01-05 17:00 - Kiln: off\n",
}


def read(folder):
    """The memories of the two stores, and their positions."""
    options = {"background": False, "embedder": None}
    with Memory.open(folder / "imported", **options) as imported, Memory.open(folder / "indexed", **options) as indexed:
        assert import_path(imported, *(folder / "files" / name for name in FILES)).ok
        with Workspace(folder / "files", memory=indexed, watch=False) as workspace:
            assert not workspace.sync().skipped
        return {
            "imported": [[each.text, each.conversation, each.source, each.metadata] for each in _all(imported)],
            "indexed": [[each.text, each.scope, each.metadata["path"]] for each in _all(indexed)],
        }, (imported.position, indexed.position)


def read_mended(folder):
    """The position of a store after it has imported them."""
    with Memory.open(folder / "mended-store", background=False, embedder=None) as memory:
        assert import_path(memory, folder / "mended").ok
        return memory.position


def _all(memory):
    return memory.list(None, status=None, order="oldest")


def write(folder):
    (folder / "mended").mkdir()
    for name, text in MENDED.items():
        (folder / "mended" / name).write_text(text)
    for name, content in FILES.items():
        (path := folder / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
    read_mended(Path(sys.argv[1]))
    print(json.dumps(read(Path(sys.argv[1]))))
