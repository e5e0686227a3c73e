"""A rollout's trace as labelled passages of plain text, for the terminal and the HTML report alike."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from nooa_opt.records import Rollout, Trace
from nooa_opt.report import words


class Passage(NamedTuple):
    kind: str  # "task", "call", "result" or a message's role
    label: str
    text: str


def headline(rollout: Rollout) -> str:
    facts = [f"score {rollout.score:.3g}", words.counted(rollout.calls, "call"), words.counted(rollout.tokens, "token")]
    facts += [words.dollars(rollout.cost_usd)] * bool(rollout.cost_usd) + [f"{rollout.seconds:.2f} s"]
    facts += ["crashed"] * rollout.crashed + ["held-out"] * rollout.test
    return f"{rollout.candidate} on {rollout.task}: {', '.join(facts)}"


def passages(rollout: Rollout, trace: Trace) -> Iterator[Passage]:
    """The task and its result come first, since they are what a reader looks for."""
    for name, value in trace.inputs.items():
        yield Passage("task", name, _plain(value))
    yield Passage("task", "expected", _plain(trace.expected))
    yield Passage("result", "answer", _plain(trace.answer))
    for label, content in (("feedback", rollout.feedback), ("printed", trace.output)):
        if content:
            yield Passage("result", label, content)
    for number, exchange in enumerate(trace.exchanges, 1):
        yield Passage("call", f"call {number} to {exchange.model}", "")
        for message in exchange.messages:
            yield Passage(str(message.get("role")), str(message.get("role")), _said(message))
        yield Passage("reply", "reply", _said(exchange.reply))


def _said(message: dict[str, Any]) -> str:
    content, calls = message.get("content"), message.get("tool_calls")
    parts = [_part(part) for part in content] if isinstance(content, list) else [_plain(content or "")]
    return "\n".join(filter(None, [*parts, *map(_call, calls if isinstance(calls, list) else [])]))


def _part(part: Any) -> str:
    return str(part.get("text", f"[{part.get('type')}]")) if isinstance(part, dict) else _plain(part)


def _call(call: Any) -> str:
    """A cell is shown as code. Models and candidates write these, so any other shape is shown as it is."""
    try:
        return f"{call['function']['name']}:\n{json.loads(call['function']['arguments'])['code']}"
    except (KeyError, TypeError, ValueError):
        return _plain(call.get("function", call) if isinstance(call, dict) else call)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
