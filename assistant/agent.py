"""`Agent`: chat with a model that remembers."""

import logging
import os
import threading
from collections import Counter
from contextlib import ExitStack
from typing import Any, Self

from ebbtide import EbbtideError, InvalidInputError, RefusedError
from ebbtide.adapters.llm import LLM, Chatter, LLMJudge, providers
from ebbtide.adapters.llm.client import chatter, reply_of, without_keys
from ebbtide.assistant import distilling, files, layout
from ebbtide.assistant.heartbeat import Heartbeat
from ebbtide.assistant.hooks import Hooks
from ebbtide.assistant.prompt import prompt_for
from ebbtide.assistant.workspace import Workspace
from ebbtide.events import limits

_DISTIL_EVERY = 20  # messages of one user's conversation

logger = logging.getLogger("ebbtide")


class Agent:
    """A chat agent with a memory. `provider` is what `LLM` takes, an `LLM`, or any object with its `chat`.

    `workspace_dir` is a folder, opened with `options` as by `Workspace`, or a `Workspace`, which is left open. With
    `distil`, conversations become facts every twenty messages and at shutdown. With `judge`, the model answers the
    store's reviews.
    """

    llm: Chatter
    workspace: Workspace
    hooks: Hooks
    heartbeat: Heartbeat

    def __init__(
        self,
        provider: str | Chatter,
        workspace_dir: str | os.PathLike[str] | Workspace,
        enable_heartbeat: bool = False,
        *,
        distil: bool = False,
        judge: bool = False,
        **options: Any,
    ) -> None:
        self.llm = chatter(provider)
        self._distils = limits.flag(distil, "distil")
        self._undistilled: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._running = True
        limits.flag(enable_heartbeat, "enable_heartbeat")
        if limits.flag(judge, "judge"):
            options["judge"] = LLMJudge(self.llm)
        self._opened = ExitStack()
        if not isinstance(workspace_dir, Workspace):
            workspace_dir = self._opened.enter_context(Workspace(workspace_dir, **options))
        elif options:
            raise InvalidInputError(f"{', '.join(options)} cannot be set on a workspace that is open already")
        self.workspace = workspace_dir
        self.hooks = self.workspace.hooks
        self.heartbeat = Heartbeat(self.workspace, self.llm)
        if enable_heartbeat:
            self.heartbeat.start()
        self.hooks.trigger("agent", "startup", {"workspace": str(self.workspace.folder)})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def chat(self, message: str, username: str = "default") -> str:
        """The model's reply. If that fails, with a `ModelError`, the message is still in the day's notes."""
        user, llm = layout.username(username), self.llm
        if not self._running:
            raise RefusedError("this agent has been shut down")
        message = self._loggable(message, "the message")
        try:
            prompt = prompt_for(self.workspace, user, message)  # first, or the message would recall itself
        finally:
            self._log(user, "user", message)
        reply = reply_of(llm, prompt.messages, prompt.system)
        self._log(user, "assistant", self._loggable(reply[: limits.MAX_TEXT], "the reply"))
        if self._undistilled[user] >= _DISTIL_EVERY:
            self._distil_backlog(user)
        return reply

    def _loggable(self, text: str, what: str) -> str:
        return without_keys(self.llm, files.writable(text, what))

    def _log(self, user: str, role: str, text: str) -> None:
        self.workspace._log_turn(user, role, text)
        with self._lock:
            self._undistilled[user] += self._distils

    def distil(self, username: str = "default", messages: int = _DISTIL_EVERY) -> list[str]:
        """Save the lasting facts in a user's last messages, each linked to its turns, and return their ids."""
        user, count = layout.username(username), limits.count(messages, "messages", least=1)
        ids = distilling.distil(self.workspace, self.llm, user, count)
        with self._lock:
            if count >= self._undistilled[user]:
                del self._undistilled[user]
        return ids

    def _distil_backlog(self, user: str) -> None:
        with self._lock:
            count = self._undistilled.pop(user, 0)
        try:
            if count:
                distilling.distil(self.workspace, self.llm, user, count)
        except EbbtideError as error:
            logger.warning("The conversation with %s is kept, but was not distilled: %s", user, error)

    def switch_model(self, model: str | Chatter) -> None:
        """Go on with another provider, named as for `LLM`, or with another model of this one."""
        llm = self.llm
        named = providers.parsed(limits.name(model, "the model").strip()) if isinstance(model, str) else None
        if isinstance(model, str) and named is None:
            if not hasattr(llm, "set_model"):
                raise InvalidInputError("this agent's model has no set_model, so name a provider or give an LLM")
            llm.set_model(model)
        elif named and isinstance(llm, LLM) and named[0] == llm.provider and named[2] is None:
            if named[1]:  # the address and key that it was given stay
                llm.set_model(named[1])
        else:
            self.llm = self.heartbeat.llm = chatter(model)

    def shutdown(self) -> None:
        """Stop the heartbeat, and close the workspace unless it was given. Calling it again does nothing."""
        with self._lock:
            was_running, self._running = self._running, False
        if was_running:
            with self._opened:
                self.heartbeat.stop()
                for user in list(self._undistilled):
                    self._distil_backlog(user)
                self.hooks.trigger("agent", "shutdown", {"workspace": str(self.workspace.folder)})
