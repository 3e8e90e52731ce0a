"""Finds keys, tokens and passwords in a text, and masks them.

The formats of vendors' keys come from detect-secrets. Only its patterns are used, so no key is ever sent anywhere to
be verified. It is made for source files, and the rules here add the ways in which secrets turn up in conversation.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ebbtide.events.lazy import lazy_pattern

# A value goes on past ; and &, unless another assignment follows, as in a URL or a connection string.
_VALUE = (
    r"""(?P<secret>(?<=")[^"\n]{4,200}(?=")|(?<=')[^'\n]{4,200}(?=')"""
    r"""|(?:[^\s"'`,;&<>]|[;&](?=[^\s"'`,;&<>=]++(?!=))(?!\w+ \w+=)){4,4000})"""
)
_PASSWORD = r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?<!--- )(?:pass|pwd|pw))"  # Go's tests print "--- PASS: Name"
_KEY = r"(?:secret|token|credentials?|(?:api|access|account|auth|app|private|secret|signing|[_.-])key|key[_-]base)"
_ASSIGNED = r"""\\?["'`*]{0,3}[ \t]{0,8}(?:=>|:=|[:=])[ \t*]{0,8}\\?["'`]?"""
_SAID = r"""(?: (?:for|of|to|on) (?:[\w.@-]{1,40} ){0,3}?[\w.@-]{1,40})? (?:is now|is|was|to):? ["'`]?"""

_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}|[\w-]{4,20}: .*|[A-Za-z0-9+/=]+(?=(?:\s|\\[nr])*+(?:=|-----END))))*+"
    r"(?:(?:\s|\\[nr])*+-----END [A-Z0-9 ]{1,50}-----)?"
)
_PREFIXES = (
    r"sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|hf_|gsk_|xai-|AIza|ya29\.|GOCSPX-|npm_|whsec_|xapp-|xox[abp]-"
    r"|dop_v1_|shp(?:at|ss)_|lin_api_|sbp_|pplx-|r8_|dckr_pat_|hvs\.|AGE-SECRET-KEY-"
)
# What these match is a secret unless it is a placeholder, a reference or a name in code.
_CHOSEN = (
    ("password", r"://[^\s:/@]{0,100}:(?!\d+[/?,])(?P<secret>\S{3,200})@"),
    ("password", rf"(?i){_PASSWORD}(?:{_ASSIGNED}|>){_VALUE}"),
    (
        "password",
        r"""(?:\bcurl\b.{0,300}? (?:-u|--user) ["']?[^\s:]{1,100}:|\bmysql\w*\b.{0,200}? -p["']?|sshpass -p ["']?"""
        r"""|\b(?:login|mongo\w*)\b.{0,200}? -p (?![\d:.]+\b)["']?|\bredis-cli\b.{0,200}? -a ["']?"""
        r"""|(?:PASSWORD|with password|(?i:identified by)) ['"]"""
        rf"""|--password ["']?){_VALUE}""",
    ),
    ("key", rf"""(?:SECRET|TOKEN|(?:API|SECRET|ACCESS)_?KEY)(?:=|: )["']?(?=[^\s"']{{8}}){_VALUE}"""),
    ("password", rf"""name: ["']?\w{{0,60}}(?:PASSWORD|SECRET|TOKEN|_KEY)["']?\s{{1,40}}value: ["']?{_VALUE}"""),
)
# What these match must also look random.
_RANDOM = (
    ("password", rf"(?i){_PASSWORD}(?:{_SAID}|(?<!pass) [\"'`]?){_VALUE}"),
    ("password", rf"(?i)\buser(?:name)?:? [\w.@-]{{1,60}},? (?:and )?pass [\"'`]?{_VALUE}"),
    ("password", rf"(?i)(?<!\S)[\"'`]?{_VALUE}[\"'`]? (?:as|is|for) (?:the|my|our) (?:\w+ )?password\b"),
    ("password", rf"(?i)\b(?:creds|credentials|login)(?: is| are|:) [\w.@-]{{1,60}} ?[/:] ?{_VALUE}"),
    ("token", r"/api/webhooks/\d+/(?P<secret>[\w-]{30,200})"),
    ("key", rf"(?i)(?:{_KEY}|[?&]sig(?:nature)?|\bsessionid|\bcookie: [\w.-]{{1,40}}){_ASSIGNED}{_VALUE}"),
    ("key", rf"(?i)(?:\bkey|{_KEY})(?:{_SAID}|:? [\"'`]?)(?=\S{{16}}){_VALUE}"),
    ("token", r"(?i)\b(?:bearer|authorization: (?:basic|token)) (?P<secret>[\w.~+/=-]{12,4000})"),
    ("token", r"://(?P<secret>\w{20,200})@"),
    ("key", rf"(?<![\w-])(?P<secret>(?:{_PREFIXES})[\w-]{{16,4000}})"),
)
_BARE = lazy_pattern(r"(?<!\S)[A-Za-z0-9]{32,199}(?![^\s.,])")
_REFERENCE = lazy_pattern(
    r"(?i)^(?:[$%<{\[(*~]|\.{0,2}/[a-z_.-]+(?:/|$)|https?:|\.\.\.|…)|^[a-z_][\w.]*[(\[]|^[a-z_]+(?:\.[a-z_]\w*)+\)*$"
    r"|x{4}|\*{3}|your[_ -]|(?<![a-z\d])example|placeholder|redacted|changeme|\.(?:pem|json|key|txt|ya?ml)$"
)
_NAME = lazy_pattern(r"(?:[A-Z]?[a-z]+|[A-Z]+|[_. -])++[.:?!)\]]*")
_WORDS = lazy_pattern(r"(?:(?:[A-Z]?[a-z]{2,}|[A-Z]{2,}|v)\d{0,4}|\d{1,4})(?:[_./:-](?:[A-Za-z]+\d{0,3}|\d{1,4}))+\.?")
_DIGEST = lazy_pattern(r"(?:sha\d+:)?[\da-f-]+[.:]?")  # a commit, a checksum or a UUID
_TOKEN_TAIL = lazy_pattern(r"(?:[\w+/=-]|\.(?=\w))*")
_LONG_WORD = lazy_pattern(r"(?<![\w+/=.:-])[\w+/=.:-]{20,}")


class Masked(NamedTuple):
    """A text without its secrets, and the kind of each secret that it had, such as "password"."""

    text: str
    kinds: tuple[str, ...]


def mask_secrets(text: str) -> Masked:
    """`DB_PASSWORD=hunter22` becomes `DB_PASSWORD=[masked password]`. Masking again changes nothing."""
    parts, kinds, done = [], [], 0
    for start, end, kind in sorted(_secrets(text), key=lambda found: found[0]):
        if start >= done:
            parts += [text[done:start], f"[masked {kind}]"]
            kinds.append(kind)
        done = max(done, end)
    return Masked("".join(parts) + text[done:], tuple(kinds))


def secret_warning(text: str) -> str | None:
    """What to tell someone who saves this text on purpose, if it seems to hold a secret."""
    if kinds := mask_secrets(text).kinds:
        return (
            f"this seems to hold a secret ({', '.join(dict.fromkeys(kinds))}); it is kept as given until you erase it"
        )
    return None


def _secrets(text: str) -> Iterator[tuple[int, int, str]]:
    for found in re.finditer(_PRIVATE_KEY, text):
        yield *found.span(), "private key"
    for rule in (*_CHOSEN, *_RANDOM):
        for found in re.finditer(rule[1], text):
            value = found["secret"].rstrip(".)")
            if not _REFERENCE.search(value) and (_is_random(value) or (rule in _CHOSEN and _is_chosen(found))):
                yield found.start("secret"), found.start("secret") + len(value), rule[0]
    # Every vendor's key holds a long word. Most texts have none, and are spared the import of detect-secrets.
    for word in _LONG_WORD.finditer(text):
        if _is_random(word[0]) and not _DIGEST.fullmatch(word[0]):
            for kind, vendors in _vendors():
                for found in vendors.finditer(text, max(word.start() - 1, 0), min(word.end() + 1, word.start() + 4000)):
                    start = max(found.start(), word.start())
                    tail = _TOKEN_TAIL.match(text, min(found.end(), word.end()))
                    assert tail
                    yield start, tail.end(), kind
    for found in _BARE.finditer(text):
        if (
            _changes_case_often(found[0])
            and re.search(r"\d", found[0])
            and not re.search("(?:[A-Z][a-z]{3,}){3}", found[0])
        ):
            yield *found.span(), "key"


def _is_chosen(found: re.Match[str]) -> bool:
    """People choose plain words too, so a word counts where code would not put a name."""
    before, value = found.string[found.start() : found.start("secret")], found["secret"]
    if re.search(r"(?i)^(?:pass(?:word|wd)?|true|false|null|none|string)\W*$", value):
        return False
    if re.fullmatch(r"[A-Z_]{5,}: ", before) and value.islower():  # a variable in YAML, and not its type in code
        return value not in ("required", "optional", "undefined", "number", "boolean")
    return not _NAME.fullmatch(value) or bool(re.search(r"""(?:["']|^[A-Z_]+=|^Password=|>|\S:| -p ?)$""", before))


def _is_random(value: str) -> bool:
    if len(value) < 6 or value.isdigit() or re.search(r"[^!-~]", value):
        return False
    if _WORDS.fullmatch(value) or _NAME.fullmatch(value):
        return _changes_case_often(value) or bool(re.match(rf"(?:{_PREFIXES})[\w-]*?[^\W_]{{16}}", value))
    return bool(re.search(r"[\d!@#$%^*+]", value))


def _changes_case_often(value: str) -> bool:
    """More often than a name in code does."""
    return len(value) >= 12 and len(re.findall("[a-z][A-Z]", value)) > len(value) / 7


@cache
def _vendors() -> list[tuple[str, re.Pattern[str]]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    not_secrets = ("Public IP (ipv4)", "Basic Auth Credentials", "Private Key")  # the last two have rules above
    plugins: dict[str, type] = get_mapping_from_secret_type_to_class()
    return [
        (kind, pattern)
        for kind, plugin in sorted(plugins.items())
        if kind not in not_secrets
        for pattern in getattr(plugin, "denylist", ())
    ]
