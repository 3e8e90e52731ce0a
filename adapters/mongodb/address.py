"""Parses a MongoDB URI, and keeps its password out of messages."""

import re
from importlib.util import find_spec
from urllib.parse import unquote, unquote_plus

from ebbtide.events.errors import EbbtideError, InvalidInputError

_HOST = r"(?:\[[0-9a-fA-F:.]+\]|[\w.%-]+)(?::\d{1,5})?"
_URI = re.compile(
    r"(?P<scheme>mongodb(?:\+srv)?://)(?:[^:/?@]+(?::(?P<password>[^:/?@]*))?@)?"
    rf"(?P<hosts>{_HOST}(?:,{_HOST})*)(?:/(?P<database>[\w-]{{0,63}}))?(?:\?(?P<options>[^@]*))?"
)
_SECRET_OPTION = re.compile(r"(?:password|properties)=([^&;]+)", re.IGNORECASE)


class ReplicaError(EbbtideError):
    """The replica could not be reached, or failed. Trying again may help."""


class Address:
    """Prints as its hosts and database: no user, password or options."""

    def __init__(self, uri: object, role: str = "replica") -> None:
        self.role = role
        found = _URI.fullmatch(uri.strip()) if isinstance(uri, str) and len(uri) <= 10_000 else None
        if not found:
            # Not quoted, since there is no telling which part of a malformed URI is the password.
            raise InvalidInputError(
                f"the {role} must be a URI like mongodb://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any of : / ? @ % in the user and password percent-encoded"
            )
        if not find_spec("pymongo"):
            raise InvalidInputError(f"a {role} needs pymongo: pip install 'ebbtide[mongodb]'")
        self.uri = found[0]
        self.database = found["database"] or "ebbtide"
        self._shown = f"{found['scheme']}{found['hosts']}/{self.database}"
        secrets = [found["password"] or "", *_SECRET_OPTION.findall(found["options"] or "")]
        forms = {form for secret in secrets if secret for form in (secret, unquote(secret), unquote_plus(secret))}
        self._secrets = sorted(forms, key=len, reverse=True)

    def __repr__(self) -> str:
        return self._shown

    def scrubbed(self, message: str) -> str:
        for secret in self._secrets:
            message = message.replace(secret, "***")
        return message
