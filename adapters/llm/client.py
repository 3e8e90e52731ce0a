"""`LLM`: one way to chat with every provider."""

import logging
import time
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any, Protocol

from ebbtide.adapters.llm import providers
from ebbtide.adapters.llm.request import Answer, send
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError, ModelError

LONGEST_WAIT_SECONDS = 10
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_PROBLEM = 400
_LONGEST_MESSAGE = 10_000_000

logger = logging.getLogger("ebbtide")


class UnusableReplyError(ModelError):
    """The model replied, but with nothing, a refusal, or not in the form that was asked for."""


class Reply(str):
    """What a model said. `cut_off` is true if it was stopped before it had finished."""

    cut_off = False


class Chatter(Protocol):
    """An `LLM`, or anything of your own that chats like one."""

    def chat(self, messages: list[dict[str, str]], /, system: str | None = None) -> str: ...


class LLM:
    """A model at "claude", "glm", "openai", "ollama" or the URL of an OpenAI-compatible server.

    A key from the environment goes only to its provider's address, or to the one in that provider's own variable. Any
    other `base_url` gets `api_key` or no key, and redirects are not followed. Keys are struck out of prompts, replies
    and errors. The usual proxy variables apply.

    `timeout` is in seconds for each attempt. Time-outs, broken connections and the statuses 408, 409, 429 and 5xx are
    tried again up to `retries` times. `Retry-After` is obeyed up to 10 seconds, and a longer one fails at once.
    """

    provider: str
    model: str | None

    def __init__(
        self,
        provider: str = "claude",
        model: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = 120,
        retries: int = 2,
    ) -> None:
        named = providers.parsed(limits.name(provider, "the provider").strip())
        if named is None:
            raise InvalidInputError(
                'the provider must be claude, glm, openai or ollama, with or without ":model", '
                "or the URL of an OpenAI-compatible server"
            )
        self.provider, named_model, url = named
        self._endpoint = providers.endpoint_of(self.provider, url if base_url is None else base_url, api_key)
        self._timeout = limits.number(timeout, "timeout", 3600)
        if not self._timeout:
            raise InvalidInputError("timeout must be more than 0 seconds")
        self._retries = limits.count(retries, "retries", most=10)
        self.model = named_model or providers.default_model(self._endpoint)
        if model is not None:
            self.set_model(model)

    def __str__(self) -> str:
        return f"{self.model} of {self._endpoint}"

    def __repr__(self) -> str:
        return f"<LLM {self}>"

    def set_model(self, model: str) -> None:
        """Use another model of the same provider from now on."""
        self.model = limits.name(model, "the model").strip()

    def check(self) -> None:
        """Raise `ModelError` if the SDK, the key or the model's name is missing. Nothing is sent."""
        endpoint = self._endpoint
        if find_spec(endpoint.sdk) is None:
            raise ModelError(f"the {endpoint.sdk} package is missing: pip install 'ebbtide[llm]'")
        variable = providers.PROVIDERS[self.provider].key_variable
        if variable and not endpoint.key and (endpoint.official or (endpoint.own and self.provider != "openai")):
            raise ModelError(f"{self.provider} needs a key: set {variable}")
        if not self.model:
            raise ModelError(f'{self.provider} has no default model: name one, as in "{self.provider}:MODEL"')

    def chat(self, messages: Sequence[Mapping[str, str]], system: str | None = None, max_tokens: int = 4096) -> Reply:
        """The reply to a list of {"role", "content"} dicts. Any failure, or an empty reply, is a `ModelError`."""
        body = self._body(messages, system, limits.count(max_tokens, "max_tokens", least=1))
        self.check()
        attempts = 1
        while not isinstance(outcome := send(self._endpoint, body, self._timeout), Answer):
            problem = " ".join(without_keys(self, outcome.problem).split())[:_LONGEST_PROBLEM]
            if outcome.by_the_model:
                raise UnusableReplyError(f"{self._endpoint} {problem}")
            if outcome.may_pass and outcome.retry_after_seconds > LONGEST_WAIT_SECONDS:
                raise ModelError(f"{self._endpoint} {problem}; it asks to wait {outcome.retry_after_seconds:.0f} s")
            if not outcome.may_pass or attempts > self._retries:
                raise ModelError(f"{self._endpoint} {problem}" + (f" ({attempts} attempts)" if attempts > 1 else ""))
            backoff = min(_FIRST_WAIT_SECONDS * 2 ** (attempts - 1), LONGEST_WAIT_SECONDS)
            time.sleep(outcome.retry_after_seconds or backoff)
            attempts += 1
        reply = Reply(without_keys(self, outcome.text))
        if outcome.cut_off_for:
            reply.cut_off = True
            reason = without_keys(self, outcome.cut_off_for)
            logger.warning("The reply of %s was cut off before its end (it stopped for %.40r).", self._endpoint, reason)
        return reply

    def _body(self, messages: object, system: object, max_tokens: int) -> dict[str, Any]:
        if isinstance(messages, str) or not isinstance(messages, Sequence):
            raise InvalidInputError('messages must be a list of dicts like {"role": "user", "content": "Hello"}')
        rules = [] if system is None else [limits.string(system, "system", _LONGEST_MESSAGE)]
        turns = []
        for place, message in enumerate(messages):
            if not isinstance(message, Mapping) or message.get("role") not in ("user", "assistant", "system"):
                raise InvalidInputError(f'message {place} must be a dict whose "role" is user, assistant or system')
            content = limits.text(message.get("content"), f"the content of message {place}", _LONGEST_MESSAGE)
            if message["role"] == "system":
                rules.append(content)
            else:
                turns.append({"role": message["role"], "content": without_keys(self, content)})
        if not turns:
            raise InvalidInputError("there is no message to reply to")
        # OpenAI's own newer models refuse the older name, and many compatible servers know no other.
        renamed = self.provider == "openai" and self._endpoint.official
        body: dict[str, Any] = {"model": self.model, "max_completion_tokens" if renamed else "max_tokens": max_tokens}
        if prompt := without_keys(self, "\n\n".join(rules)).strip():
            if self._endpoint.sdk == "anthropic":
                body["system"] = prompt
            else:
                turns.insert(0, {"role": "system", "content": prompt})
        return body | {"messages": turns}


def without_keys(llm: Chatter, text: str) -> str:
    """The text with this model's key, and every provider's key in the environment, struck out."""
    return providers.without_keys(text, llm._endpoint.key if isinstance(llm, LLM) else None)


def chatter(llm: Chatter | str) -> Chatter:
    if isinstance(llm, str):
        return LLM(llm)
    if not callable(getattr(llm, "chat", None)):
        raise InvalidInputError("a model must be a provider's name, an LLM, or an object with chat(messages, system)")
    return llm


def reply_of(llm: Chatter, messages: list[dict[str, str]], system: str) -> str:
    """Holds a user's own model to what `LLM` promises."""
    reply = llm.chat(messages, system=system)
    if not isinstance(reply, str) or not reply.strip():
        raise UnusableReplyError("the model sent an empty reply")
    return reply
