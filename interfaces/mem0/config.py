"""Reads mem0's configuration, and names the parts of it that have no effect here."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ebbtide import InvalidInputError
from ebbtide.adapters.llm import LLM
from ebbtide.events import limits

logger = logging.getLogger("ebbtide")

_OPENAI_MODEL = "gpt-5-mini"  # mem0's default
_PROVIDERS = ("openai", "anthropic", "ollama")
_INSTEAD = {
    "vector_store": "memories are kept in an Ebbtide store",
    "embedder": "the store's own embedder is used",
    "history_db_path": "history is the store's log",
    "llm": f"the providers are {', '.join(_PROVIDERS)} and any with a base URL, and they take a model and a key",
}


class Config(NamedTuple):
    path: Path | None
    collection: str
    llm: LLM | None
    instructions: str | None


def _section(config: Mapping[str, Any], name: str) -> dict[str, Any]:
    section = config.get(name) or {}
    if not isinstance(section, Mapping):
        raise InvalidInputError(f"{name} in the configuration must be a dict, not {type(section).__name__}")
    return {field: value for field, value in section.items() if value is not None}


def configured(given: Any) -> Config:
    """From a dict, or from mem0's `MemoryConfig`. Whatever is not taken out of it here is named in a warning."""
    if hasattr(given, "model_dump"):
        given = given.model_dump(exclude_unset=True)
    config = _section({"the whole": given}, "the whole")
    store, model = _section(config, "vector_store"), _section(config, "llm")
    store_options, model_options = _section(store, "config"), _section(model, "config")

    path = Path(store_options.pop("path")) if "path" in store_options else None
    if store.get("provider") == "ebbtide":
        del store["provider"]
    elif path:
        path /= "ebbtide"  # the folder may hold the old store's files
    collection = limits.name(store_options.pop("collection_name", "mem0"), "collection_name")
    llm = _llm(model, model_options) if model else None
    instructions = config.pop("custom_instructions", None)

    config.pop("version", None)
    unused = {name: [name] for name in config}
    for name, section, options in (("vector_store", store, store_options), ("llm", model, model_options)):
        unused[name] = [f"{name}.{field}" for field in section if field != "config"]
        unused[name] += [f"{name}.config.{field}" for field in options]
    notes = [
        ", ".join(fields) + (f" ({_INSTEAD[name]})" if name in _INSTEAD else "")
        for name, fields in unused.items()
        if fields
    ]
    if notes:
        logger.warning("These mem0 settings have no effect: %s.", "; ".join(notes))
    return Config(path, collection, llm, instructions)


def _llm(section: dict[str, Any], options: dict[str, Any]) -> LLM | None:
    provider = section.get("provider", "openai")
    if provider not in _PROVIDERS and f"{provider}_base_url" not in options:
        return None
    section.pop("provider", None)
    url, key = options.pop(f"{provider}_base_url", None), options.pop("api_key", None)
    model = options.pop("model", _OPENAI_MODEL if provider == "openai" else None)
    if provider == "ollama" and url:
        url = f"{url.rstrip('/').removesuffix('/v1')}/v1"
    return LLM(provider if provider in _PROVIDERS else url, model, base_url=url, api_key=key)
