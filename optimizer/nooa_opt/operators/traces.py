"""Raw traces for a prompt. Nothing is summarised: repeats are left out, and the longest passages lose their middles."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from nooa.agentdoc import truncating_pformat
from nooa_opt.messages import said
from nooa_opt.operators.base import Situation
from nooa_opt.records import Exchange, Rollout, Trace

SHORTEST = 240  # characters below which a cut passage says nothing
SHORTEST_REPEAT = 100
_Passage = tuple[str, str]


def quoted_traces(situation: Situation, source: str, rollouts: Sequence[Rollout], room: int) -> list[str]:
    """A text for each rollout of `source`, in about `room` characters together."""
    return [quoted(rollout, situation.trace(rollout), source, room // len(rollouts)) for rollout in rollouts]


def cut(text: str, room: int) -> str:
    return truncating_pformat(text, max_chars=max(room, 1))


def quoted(rollout: Rollout, trace: Trace, source: str, room: int, said_before: set[str] | None = None) -> str:
    """One rollout of `source`, in about `room` characters. Turns in `said_before` are left out, and its own added."""
    task = [(f"input {name}", compact(value)) for name, value in trace.inputs.items()]
    result = [("printed", trace.output)] if trace.output else []
    result += [] if rollout.crashed else [("answer", compact(trace.answer))]
    result += [] if trace.expected is None else [("expected", compact(trace.expected))]
    result += [(f"feedback, score {rollout.score:.2g}", rollout.feedback)]
    lines = {line.strip() for line in source.splitlines()}
    turns = [turn for exchange in trace.exchanges for turn in _turns(exchange, trace.inputs, lines)]
    if len(trace.exchanges) == 1 and _only_answers(trace):
        turns = turns[:-1]
    turns += [(f"tool {call.tool}", f"{compact(call.arguments)} gave {call.outcome}") for call in trace.tool_calls]
    if said_before is not None:
        turns = [(label, "<as in an earlier trace>" if text in said_before else text) for label, text in turns]
        said_before.update(text for _, text in turns if len(text) > SHORTEST_REPEAT)
    most = max(4, room // SHORTEST - len(task) - len(result))
    if sum(len(label) + len(text) for label, text in turns) > room and len(turns) > most:
        turns[most // 2 : -(most // 2)] = [("cut", f"{len(turns) - most // 2 * 2} messages")]
    passages = [*task, *turns, *result]
    limit = _fair_share([len(text) for _, text in passages], room)
    return "\n".join(f"[{label}] {cut(text, limit)}" for label, text in passages)


def images_in(trace: Trace) -> list[str]:
    """The data URLs of the pictures that the agent showed its model, each once."""
    contents = (message.get("content") for exchange in trace.exchanges for message in exchange.messages)
    parts = (part for content in contents if isinstance(content, list) for part in content)
    urls = (part["image_url"].get("url") for part in parts if isinstance(part.get("image_url"), dict))
    return list(dict.fromkeys(url for url in urls if str(url).startswith("data:image/")))


def _only_answers(trace: Trace) -> bool:
    """Whether the model's last reply says no more than the agent's answer does."""
    try:
        return json.loads(said(trace.exchanges[-1].reply)) in (trace.answer, {"value": trace.answer})
    except (ValueError, RecursionError):
        return False


def _fair_share(lengths: list[int], room: int) -> int:
    """The length at which to cut passages so that all fit, leaving the short ones whole."""
    for place, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - place)):
            return share
        room -= length
    return max(lengths)


def _turns(exchange: Exchange, inputs: dict[str, Any], source_lines: set[str]) -> Iterator[_Passage]:
    """What is new in a call. Up to its last reply, a request holds history, or examples from the source."""
    roles = [message.get("role") for message in exchange.messages]
    start = max((place + 1 for place, role in enumerate(roles) if role == "assistant"), default=0)
    label = f"{exchange.caller} to the model".strip()
    for message in exchange.messages[start:]:
        if message.get("role") != "system":
            yield label, _without_repeats(said(message), inputs, source_lines)
    yield f"from {exchange.model}", said(exchange.reply)


def _without_repeats(text: str, inputs: dict[str, Any], source_lines: set[str]) -> str:
    for name, value in inputs.items():
        for form in (repr(value), str(value)):
            text = text.replace(form, f"<input {name}>") if len(form) > 20 else text
    kept = []
    for known, run in groupby(text.strip().splitlines(), lambda line: line.strip() in source_lines):
        lines = list(run)
        written = [line for line in lines if line.strip()]
        kept += [f"{written[0]} <and on as in the source>"] if known and len(written) > 2 else lines
    return "\n".join(kept)


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, separators=(",", ":"))
