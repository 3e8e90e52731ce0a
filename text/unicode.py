"""Unicode normalisation that stays quick on a long run of combining marks."""

import re
import unicodedata
from itertools import groupby
from typing import Literal

from ebbtide.events.lazy import lazy_pattern

# Everything that is, or decomposes to, nothing but marks is in this class. So are symbols, which does no harm.
_LONG_RUN = lazy_pattern(r"(?:[^\w\x00-\u02ff]|[\uff9e\uff9f]){32,}+")


def normalized(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Equal to `unicodedata.normalize`. That orders marks in quadratic time, so long runs are sorted first."""

    def in_order(run: re.Match[str]) -> str:
        parts = "".join(unicodedata.normalize("NFD" if form == "NFC" else "NFKD", each) for each in run[0])
        groups = groupby(parts, key=lambda part: unicodedata.combining(part) > 0)
        return "".join(part for _, group in groups for part in sorted(group, key=unicodedata.combining))

    return text if text.isascii() else unicodedata.normalize(form, _LONG_RUN.sub(in_order, text))
