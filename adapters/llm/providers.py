"""The known LLM providers, with their addresses and API keys. One provider's key is never sent to another."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError

COMPATIBLE = "compatible"
_SHORTEST_SECRET = 8  # anything shorter is a placeholder, and may well be an ordinary word


class Provider(NamedTuple):
    sdk: str
    url: str
    url_variable: str | None = None
    key_variable: str | None = None
    model: str | None = None


PROVIDERS = {
    "claude": Provider(
        "anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "claude-sonnet-5-5"
    ),
    "glm": Provider("openai", "https://api.z.ai/api/paas/v4", "GLM_BASE_URL", "GLM_API_KEY", "glm-4.7"),
    "openai": Provider("openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "ollama": Provider("openai", "http://localhost:11434/v1", "OLLAMA_BASE_URL"),
    COMPATIBLE: Provider("openai", ""),
}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    url: str
    key: str | None = field(repr=False)
    own: bool  # the provider's own address, or the one in its variable: only there do its variables apply

    @property
    def sdk(self) -> str:
        return PROVIDERS[self.provider].sdk

    @property
    def official(self) -> bool:
        return self.url == PROVIDERS[self.provider].url

    def __str__(self) -> str:
        # A path can hold a token, so messages leave it out.
        return f"{'the model server' if self.provider == COMPATIBLE else self.provider} at {urlsplit(self.url).netloc}"


def parsed(name: str) -> tuple[str, str | None, str | None] | None:
    """The provider, model and address in "provider", "provider:model", "URL" or "URL#model"."""
    if name.lower().startswith(("http://", "https://")):
        url, _, model = name.partition("#")
        return COMPATIBLE, model or None, url
    provider, _, model = name.partition(":")
    provider = "claude" if provider.lower() == "anthropic" else provider.lower()
    return (provider, model or None, None) if provider in PROVIDERS and provider != COMPATIBLE else None


def _address(url: str) -> str:
    try:
        parts = urlsplit(limits.name(url, "the server's URL").strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InvalidInputError("the server's URL must look like http://localhost:8080/v1")
    if "@" in parts.netloc or parts.query:
        raise InvalidInputError("the server's URL may hold no password and no query; pass a key as api_key")
    return parts.geturl().rstrip("/")


def endpoint_of(name: str, base_url: str | None, api_key: str | None) -> Endpoint:
    provider = PROVIDERS[name]
    usual = os.environ.get(provider.url_variable or "") or provider.url
    url = _address(usual if base_url is None else base_url)
    own = url in (provider.url, usual.strip().rstrip("/"))
    if api_key is None and own and provider.key_variable:
        api_key = os.environ.get(provider.key_variable)
    key = None if api_key is None else limits.string(api_key, "the API key", limits.MAX_NOTE).strip()
    if key and not (key.isascii() and key.isprintable()):
        raise InvalidInputError(f"the API key for {name} holds a line break or a character that no key has")
    return Endpoint(name, url, key or None, own)


def default_model(endpoint: Endpoint) -> str | None:
    model = os.environ.get(f"EBBTIDE_{endpoint.provider.upper()}_MODEL") or PROVIDERS[endpoint.provider].model
    # A server with one model, such as llama.cpp, takes any name.
    return model or (None if endpoint.official else "default")


def without_keys(text: str, *more: str | None) -> str:
    """The text with every provider's key from the environment, and any others given, struck out."""
    keys = [*more, *(os.environ.get(provider.key_variable or "", "").strip() for provider in PROVIDERS.values())]
    for key in sorted(filter(None, keys), key=len, reverse=True):
        if len(key) >= _SHORTEST_SECRET:
            text = text.replace(key, "[key]")
    return text
