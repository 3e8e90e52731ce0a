"""An assistant with a memory: a Markdown workspace, tasks, hooks, a heartbeat and chat."""

from ebbtide.adapters.files.mirror import Synced
from ebbtide.adapters.llm import LLM, LLMJudge, Reply
from ebbtide.assistant.agent import Agent
from ebbtide.assistant.heartbeat import Heartbeat
from ebbtide.assistant.hooks import HookEvent, Hooks
from ebbtide.assistant.search import SearchResult
from ebbtide.assistant.workspace import Workspace

__all__ = [
    "LLM",
    "Agent",
    "Heartbeat",
    "HookEvent",
    "Hooks",
    "LLMJudge",
    "Reply",
    "SearchResult",
    "Synced",
    "Workspace",
]
