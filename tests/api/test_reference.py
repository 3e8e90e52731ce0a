"""The generated pages of the manual describe today's code."""

import runpy

from support import ROOT


def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert pages and not stale, "run `python scripts/reference.py`"
