"""Conversations as evaluation and fine-tuning files hold them: lists of turns, each with a role and content."""

from collections.abc import Sequence
from typing import Any

from nooa_tasks.groups import exact_text
from nooa_tasks.tables import fold
from nooa_tasks.tables.nested import opened

Turns = list[dict[str, Any]]

INSTRUCTING = ("system", "developer")
ASKING, ANSWERING = ("user", "human", "customer"), ("assistant", "ai", "agent", "bot", "model")


def turns_in(cell: Any) -> Turns | None:
    turns = opened(cell)
    is_chat = isinstance(turns, list) and turns and all(isinstance(turn, dict) and "role" in turn for turn in turns)
    return turns if is_chat else None


def text_of(turn: dict[str, Any]) -> str | None:
    """None for a turn that text cannot stand for, such as an image or a call of a tool."""
    content = turn.get("content")
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        content = "\n".join(str(part["text"]) for part in content)
    return content if isinstance(content, str) and not turn.get("tool_calls") else None


def role_of(turn: dict[str, Any]) -> str:
    return fold(str(turn["role"]))


def as_columns(chats: Sequence[Turns]) -> list[dict[str, Any]]:
    """Each chat as `messages`, and as text in `input`. A system prompt that all share is `system` instead."""
    prompts = [text_of(chat[0]) if role_of(chat[0]) in INSTRUCTING and chat[1:] else None for chat in chats]
    shared = all(prompts) and len(set(map(exact_text, set(prompts)))) == 1
    return [
        ({"system": prompt} if shared else {}) | {"input": _transcript(chat[shared:]), "messages": chat}
        for chat, prompt in zip(chats, prompts, strict=True)
    ]


def _transcript(turns: Turns) -> str | Turns:
    """Turns that are not all text stay a list, so that a method that takes text refuses their row."""
    texts = [text for text in map(text_of, turns) if text is not None]
    if len(texts) < len(turns):
        return turns
    lines = (f"{role_of(turn)}: {text}" for turn, text in zip(turns, texts, strict=True))
    return texts[0] if len(texts) == 1 else "\n\n".join(lines)
