"""Tells a prompt that serves only its moment ("fix the typo", "still broken") from one that lasts ("we use pnpm")."""

import re

from ebbtide.events.lazy import lazy_pattern

_CODE = lazy_pattern(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = lazy_pattern(r"(?<=[.!?;])\s+|\n+|(?<=[。！？])")
_LEAD = r"^\W*(?:(?:ok|okay|now|so|and|then|also|next|just|please|hi|hey|thanks|great|good|yes|no|hm+),? )*"
# In "Build artifacts are kept for a week", the first word is no verb.
_NOT_A_NOUN = r"(?!sure\b|(?:(?!wh|how|it |th)\w+ )?(?:is|are|was|were|has|have|must|should|go|goes|lives?|uses?)\b)"
_ASKING = lazy_pattern(
    rf"\?[^\w?]*+$|？$|^/[\w:-]+(?: |$)|{_LEAD}"
    r"(?:(?:what|why|how|who|which)\b|(?:where|when|can|could|would|should|do|does|did|is|are|will) "
    r"(?:i|we|you|it|this|that|the|there|is|are|do|does)\b"
    r"|(?:add|apply|build|change|check|clean|convert|create|debug|delete|describe|draft|draw|explain|extract|find|fix"
    r"|generate|give|help|implement|investigate|list|look|make|move|plan|plot|print|recommend|refactor|remove|rename"
    r"|replace|revert|review|rewrite|set up|show|simplify|solve|sort|split|suggest|summari[sz]e|tell|translate|try"
    rf"|turn|undo|update|walk|write) {_NOT_A_NOUN})",
    re.IGNORECASE,
)
# Chores, and reports of how things stand just now.
_IN_PASSING = lazy_pattern(
    rf"{_LEAD}(?:let['’]?s (?!use|go with|stick)|(?:i|we) (?:want|need) (?:an?|the|to|you) |i['’]d like|here['’]s "
    r"|looks |still |can['’]t |i (?:get|see|ran|tried|pushed|don['’]t see) |that (?:worked|did)"
    r"|(?:bump|commit|continue|deploy|format|go|install|merge|open|proceed|pull|push|read|rebase|rerun|restart|retry"
    r"|run|start|stop|test|tidy|undo)"
    r"(?: \S+$|$| (?:an?|the|it|this|that|all|and|to|up|my) (?!.*\b(?:with|using|via)\b)))"
    r"|\b(?:broken|broke|failing|crashing|wrong|not working|same (?:error|problem|issue)|(?:is|are|feels|looks) too"
    r"|when i (?:click|open|run|try|press|resize|load))\b",
    re.IGNORECASE,
)
_POINTING = lazy_pattern(
    r"\b(?:it|that|this(?! (?:repo\w*|project|codebase|service|app|team))|these|those|again|still|option \w"
    r"|(?:first|second|third|last|other) (?:one|option|approach))\b",
    re.IGNORECASE,
)
_TRACE = lazy_pattern(r"""[\w.]*(?i:error|exception|fatal|panic)(?:\[\w+\])?:|at .*:\d|Traceback|File ["]""")
_ACKNOWLEDGING = lazy_pattern(r"(?i)\W*(?:ok(?:ay)?\W+)?(?:got it|noted|understood|will do|i(?:['’]ll| will) \w)")
_NAME_OR_NUMBER = lazy_pattern(r" [A-Z]\w|\d\d")
_FEW_WORDS = 4
_LASTING = lazy_pattern(
    r"\b(?:always|never|remember|from now on|going forward|in future|by the way|fyi|note that|for the record|must"
    r"|keep in mind|heads up|whenever|prefer|convention|policy|decided|we(?: do not| don['’]t)? (?:use|keep|run|deploy)"
    r"|in this (?:repo|repository|project|codebase)|our \w+(?: \w+)? (?:is|are|runs?|uses?|lives?))\b",
    re.IGNORECASE,
)
_CONDITION = lazy_pattern(
    r"\b(?:all|each|every|only|when|before|unless|rather than|instead of)\b|, not\b", re.IGNORECASE
)


def sentences(text: str) -> list[str]:
    """Each line of a list or of code counts as one."""
    return [part for part in map(str.strip, _SENTENCE_END.split(text)) if part and not part.startswith("```")]


def without_code(text: str) -> str:
    return _CODE.sub("\n", text).strip()


def sets_a_rule(text: str) -> bool:
    """Whether it has a statement that is meant to last, as "always" and "we decided" show."""
    return any(_LASTING.search(each) and not each.endswith("?") for each in sentences(without_code(text)))


def share_asking(text: str) -> float:
    """The share of its sentences that ask, or are said in passing. It is 1 for code alone, and 0 if it sets a rule."""
    asking = list(map(_asking, sentences(without_code(text)))) or [1]
    return 0.0 if sets_a_rule(text) else sum(asking) / len(asking)


def _asking(sentence: str) -> float:
    """A task with a condition, such as "write dates as ISO, not as words", may be a rule, and counts for half."""
    if _ASKING.search(sentence):
        return 0.5 if "?" not in sentence and _CONDITION.search(sentence) else 1
    if _TRACE.match(sentence):
        return 1
    # A correction lasts, as in "that's wrong, staging is on port 7000".
    first, *rest = clauses = re.split(r"[,:] ", sentence)
    if not _in_passing(first) and not (rest and " " not in first and _in_passing(rest[0])):
        return 0
    return min((_in_passing(each) for each in clauses if " " in each), default=1)


def _in_passing(clause: str) -> float:
    """Words that only point at the conversation hold no fact. More words, a name or a number may."""
    words, points = len(clause.split()), bool(_POINTING.search(clause)) and not _NAME_OR_NUMBER.search(clause)
    if _IN_PASSING.search(clause):
        return 1 if words <= _FEW_WORDS or (points and words <= 2 * _FEW_WORDS) else 0.5
    return points and words <= _FEW_WORDS


def only_acknowledges(reply: str) -> bool:
    """As in "Got it, I'll use yarn", which would go on saying so after the user has changed their mind."""
    return len(reply) <= 160 and len(sentences(reply)) <= 2 and bool(_ACKNOWLEDGING.match(reply))
