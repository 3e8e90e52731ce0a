"""A note's properties, as YAML that means the same to readers of version 1.1 and of version 1.2."""

import re
from typing import Any

import yaml

# PyYAML quotes only what it would misread itself. Others also take 1e3, 089 and 0o17 for numbers, and y for true.
_MAY_BE_NO_STRING = re.compile(r"[-+]?\.?[0-9_][-+.0-9a-fA-F_ox]*|[yYnN]")
_BREAK_IN_1_1_ONLY = re.compile("[\x85\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    pass


def _string(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    quote = '"' if _BREAK_IN_1_1_ONLY.search(text) else "'" if _MAY_BE_NO_STRING.fullmatch(text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, quote)


_Dumper.add_representer(str, _string)


def dumped(properties: dict[str, Any]) -> str:
    return yaml.dump(properties, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30)
