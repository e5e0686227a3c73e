"""Chat messages as plain text, for people and for the reflector."""

import json
from typing import Any


def said(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, str) and not message.get("tool_calls"):
        return content
    parts = [_part(part) for part in content] if isinstance(content, list) else [plain(content or "")]
    return "\n".join(filter(None, [*parts, *map(_call, _calls(message))]))


def cells(message: dict[str, Any]) -> list[str]:
    """The code that a reply asks to run."""
    return [code for call in _calls(message) if (code := _code(call))]


def plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _calls(message: dict[str, Any]) -> list[Any]:
    return calls if isinstance(calls := message.get("tool_calls"), list) else []


def _part(part: Any) -> str:
    return str(part.get("text", f"[{part.get('type')}]")) if isinstance(part, dict) else plain(part)


def _call(call: Any) -> str:
    """A cell is shown as code. Models and candidates write these, so any other shape is shown as it is."""
    if code := _code(call):
        return f"{call['function'].get('name')}:\n{code}"
    return plain(call.get("function", call) if isinstance(call, dict) else call)


def _code(call: Any) -> str | None:
    try:
        return plain(json.loads(call["function"]["arguments"])["code"])
    except (KeyError, TypeError, ValueError):
        return None
