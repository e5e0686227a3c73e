"""Tells the providers that charge for writing their cache which part of a request will be sent again."""

import hashlib
import json
import re
from typing import Any

from nooa.common.chat import Request
from nooa.unifiedllm.turns import as_parts

_GPT = re.compile(r"(?:openai/)?(?:responses/)?gpt-(\d)(?:\.(\d+))?\b")
_FIRST_WITH_BREAKPOINTS = (5, 6)


def with_claude_markers(request: Request) -> Request:
    """Claude caches only up to a marker. These are litellm's instructions for setting them."""
    if not _is_claude(request["model"]):
        return request
    places = written_after(request) or []
    return {"cache_control_injection_points": [{"location": "message", "index": at} for at in places]} | request


def with_openai_breakpoints(request: Request) -> Request:
    """From GPT-5.6, the cache is matched only at breakpoints. OpenAI's own, at the end, pays only in a tool loop."""
    if not _has_breakpoints(request["model"]):
        return request
    extra = request.get("extra_body", {})
    if "prompt_cache_options" in request | extra:  # the caller has a plan of its own
        return request
    messages = list(request["messages"])
    for place in _reusable_ends(messages):
        *parts, last = as_parts(messages[place]["content"])
        marked = last | {"prompt_cache_breakpoint": {"mode": "explicit"}}
        messages[place] = messages[place] | {"content": [*parts, marked]}
    settings = {
        "prompt_cache_options": {"mode": "implicit" if request.get("tools") else "explicit"},
        "prompt_cache_key": hashlib.sha256(json.dumps(request["messages"][0]).encode()).hexdigest()[:32],
    }
    return settings | request | {"messages": messages}


def written_after(request: Request) -> list[int] | None:
    """The messages after which the provider writes its cache, for a fee. None if it caches all, unasked and free."""
    model, last = request["model"], len(request["messages"]) - 1
    if _is_claude(model) or _has_breakpoints(model):
        return _reusable_ends(request["messages"]) + ([last] if request.get("tools") else [])
    return [last] if _has_breakpoints(model.removeprefix("azure/")) else None  # Azure is sent no breakpoints


def _is_claude(model: str) -> bool:
    return "claude" in model.lower() and not model.startswith("openai/")


def _has_breakpoints(model: str) -> bool:
    version = _GPT.match(model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= _FIRST_WITH_BREAKPOINTS


def _reusable_ends(messages: list[dict[str, Any]]) -> list[int]:
    """The system message, and the last two that have been answered: one to read the cache at, and one to write it."""
    filled = [place for place, message in enumerate(messages[:-1]) if message.get("content")]
    system = [place for place in filled[:1] if messages[place]["role"] == "system"]
    asked = [place for place in filled if messages[place]["role"] in ("user", "tool")]
    return system + [place for place in asked if messages[place + 1]["role"] == "assistant"][-2:]
