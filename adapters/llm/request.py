"""One request through an official SDK, with a deadline on the whole of it."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from ebbtide.adapters.llm.providers import Endpoint

_PLAIN_HEADERS = {"accept", "accept-encoding", "anthropic-version", "connection", "host", "user-agent"}
_PASSING = {408, 409, 429}
# Why a model stopped. Providers keep adding ways to stop early, so it is the natural ends that are listed.
_NATURAL_ENDS = {"", "stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete", "normal"}
_SERVER_FAULTS = {"network_error", "error", "abort", "insufficient_system_resource"}


class Answer(NamedTuple):
    text: str
    cut_off_for: str | None


class Failure(NamedTuple):
    """A value and not an exception, so that no traceback leads to the request and its key."""

    problem: str
    may_pass: bool = False
    retry_after_seconds: float = 0
    by_the_model: bool = False  # it was reached and paid for, and gave no answer


class _Block(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Block] | None
    stop_reason: str | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(block.text for block in self.content if block.type == "text")
        return self.content or ""


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


def send(endpoint: Endpoint, body: dict[str, Any], seconds: float) -> Answer | Failure:
    try:
        sdk = import_module(endpoint.sdk)
        client = _client(sdk, endpoint, seconds)
    except (ImportError, ValueError, OSError) as error:
        advice = "check the proxy and certificate variables, and that ebbtide[llm] is installed"
        return Failure(f"could not be asked ({type(error).__name__}: {error}); {advice}")
    create = (client.messages if endpoint.sdk == "anthropic" else client.chat.completions).with_raw_response.create
    outcome: Future[Answer | Failure] = Future()

    def ask() -> None:
        try:
            outcome.set_result(_answer(endpoint, create(**body).http_response.read()))
        except Exception as error:
            outcome.set_result(_failure(sdk, error, seconds))

    # The SDKs time each read, so a server that trickles bytes could hold their caller for ever.
    threading.Thread(target=ask, name="ebbtide-llm", daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        return _timed_out(seconds)
    finally:
        client.close()


def _client(sdk: Any, endpoint: Endpoint, seconds: float) -> Any:
    # Given no key, an SDK takes one from the environment and sends it to any address.
    key = endpoint.key or "none"

    def keep_plain_headers(request: Any) -> None:
        """The SDKs also take headers from the environment, and those are meant for their own service."""
        for name in list(request.headers):
            if name not in _PLAIN_HEADERS and not name.startswith(("content-", "x-stainless-")):
                del request.headers[name]
        request.headers["authorization"] = f"Bearer {key}"

    at_home = endpoint.own and endpoint.provider in ("claude", "openai")
    http = sdk.DefaultHttpxClient(
        follow_redirects=False, event_hooks={"request": [] if at_home else [keep_plain_headers]}
    )
    make = sdk.Anthropic if endpoint.sdk == "anthropic" else sdk.OpenAI
    return make(api_key=key, base_url=endpoint.url, timeout=seconds, max_retries=0, http_client=http)


def _answer(endpoint: Endpoint, raw: bytes) -> Answer | Failure:
    """The SDKs do not validate replies, so this does."""
    try:
        if endpoint.sdk == "anthropic":
            message = msgspec.json.decode(raw, type=_Message)
            choice = _Choice(message, message.stop_reason)
        else:
            choice = next(iter(msgspec.json.decode(raw, type=_Completion).choices), _Choice(_Message(None)))
    except (msgspec.DecodeError, UnicodeError) as error:
        return Failure(f"sent something that is not a whole chat reply ({error})")
    reason = (choice.finish_reason or "").lower()
    if choice.message.refusal:
        return Failure(f"refused to answer: {choice.message.refusal}", by_the_model=True)
    if reason in _SERVER_FAULTS:
        return Failure(f"broke off its reply (it stopped for {reason})", may_pass=True)
    cut_off_for = None if reason in _NATURAL_ENDS else reason
    if not choice.message.text.strip():
        why = f" (it stopped for {reason})" if cut_off_for else ""
        return Failure(f"sent an empty reply{why}", by_the_model=True)
    return Answer(choice.message.text, cut_off_for)


def _timed_out(seconds: float) -> Failure:
    return Failure(f"did not answer within {seconds:g} seconds", may_pass=True)


def _failure(sdk: Any, error: Any, seconds: float) -> Failure:
    if isinstance(error, sdk.APITimeoutError):
        return _timed_out(seconds)
    if isinstance(error, sdk.APIConnectionError):
        return Failure(f"could not be reached, or broke off ({error.__cause__ or error})", may_pass=True)
    if not isinstance(error, sdk.APIStatusError):
        return Failure(f"could not be asked ({type(error).__name__}: {error})")
    status, said = error.status_code, error.body
    for field in ("error", "message"):
        said = said.get(field, said) if isinstance(said, dict) else said
    advice = " (check the API key)" if status in (401, 403) else " (redirects are not followed)" if status < 400 else ""
    problem = f"answered {status}{advice}" + (f": {said}" if said else "")
    return Failure(problem, status in _PASSING or status >= 500, _retry_after(error.response.headers))


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "0")
    try:
        return max(0.0, float(value))
    except ValueError:
        try:
            return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
        except (ValueError, TypeError, OverflowError):
            return 0
