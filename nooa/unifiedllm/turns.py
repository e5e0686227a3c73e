"""Puts chat messages in the one order that every provider and chat template takes."""

from collections.abc import Iterable
from typing import Any

from nooa.common.text import paragraphs

ChatMessage = dict[str, Any]
Content = str | list[dict[str, Any]]

# Mistral's API and templates want a plain reply between a tool's answer and the next user turn.
_AFTER_TOOL = "Noted."
_GO_ON = "Go on."


def alternating(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """The assistant speaks neither first nor last, and nobody but a tool speaks twice in a row."""
    turns: list[ChatMessage] = []
    previous = "assistant"
    for message in messages:
        role = message["role"]
        if role == previous == "user":
            turns[-1] = turns[-1] | {"content": followed_by(turns[-1]["content"], message["content"])}
            continue
        if role == previous == "assistant":
            turns.append({"role": "user", "content": _GO_ON})
        elif (previous, role) == ("tool", "user"):
            turns.append({"role": "assistant", "content": _AFTER_TOOL})
        turns.append(message)
        previous = role
    return [*turns, {"role": "user", "content": _GO_ON}] if previous == "assistant" else turns


def followed_by(first: Content, second: Content) -> Content:
    """The content of one message that holds both."""
    if isinstance(first, str) and isinstance(second, str):
        return paragraphs(first, second)
    return [*as_parts(first), *as_parts(second)]


def as_parts(content: Content) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
