"""Tells a prompt that only asks for something ("fix the typo") from one that says something ("we use pnpm")."""

import re

_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n+|(?<=[。！？])")
_ASKING = re.compile(
    r"\?\W*$|？$|^\W*(?:(?:ok|okay|now|so|and|then|also|next|please|hi|hey|thanks|great|good|yes|no),? )*"
    r"(?:(?:what|why|how|who|which)\b|(?:where|when|can|could|would|should|do|does|did|is|are|will) "
    r"(?:i|we|you|it|this|that|the|there|is|are|do|does)\b"
    r"|(?:add|apply|build|change|check|clean|convert|create|debug|delete|describe|draft|draw|explain|extract|find|fix"
    r"|generate|give|help|implement|investigate|list|look|make|move|plan|plot|print|recommend|refactor|remove|rename"
    r"|replace|revert|review|rewrite|set up|show|simplify|solve|sort|split|suggest|summari[sz]e|tell|translate|try"
    r"|turn|undo|update|walk|write) (?!(?:is|are|was|were|has|have|must|sure)\b))",
    re.IGNORECASE,
)
_LASTING = re.compile(
    r"\b(?:always|never|remember|from now on|going forward|in future|by the way|fyi|note that|for the record|must"
    r"|keep in mind|heads up|whenever|prefer|convention|policy|decided|we(?: do not| don['’]t)? (?:use|keep|run|deploy)"
    r"|in this (?:repo|repository|project|codebase)|our \w+(?: \w+)? (?:is|are|runs?|uses?|lives?))\b",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:all|each|every|only|when|before|unless|rather than|instead of)\b|, not\b", re.IGNORECASE)


def sentences(text: str) -> list[str]:
    """Each line of a list or of code counts as one."""
    return [part for part in map(str.strip, _SENTENCE_END.split(text)) if part and not part.startswith("```")]


def without_code(text: str) -> str:
    return _CODE.sub("\n", text).strip()


def sets_a_rule(text: str) -> bool:
    """Whether it has a statement that is meant to last, as "always" and "we decided" show."""
    return any(_LASTING.search(each) and not each.endswith("?") for each in sentences(without_code(text)))


def share_asking(text: str) -> float:
    """The share of its sentences that are questions or tasks. It is 1 for code alone, and 0 if it sets a rule."""
    asking = list(map(_asking, sentences(without_code(text)))) or [1]
    return 0.0 if sets_a_rule(text) else sum(asking) / len(asking)


def _asking(sentence: str) -> float:
    """A task with a condition, such as "write dates as ISO, not as words", may be a rule, and counts for half."""
    if not _ASKING.search(sentence):
        return 0
    return 0.5 if "?" not in sentence and _CONDITION.search(sentence) else 1
