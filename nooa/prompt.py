"""Lays out a request: static blocks, then the history, which only grows, then the blocks that change."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nooa.agentdoc import pformat
from nooa.config import FormatConfig
from nooa.context_blocks import Blocks, Context, ContextBlocks
from nooa.events import Event, LLMOutput
from nooa.media import Media
from nooa.templates import evaluate
from nooa.text import paragraphs, without_addresses

ChatMessage = dict[str, Any]
Turns = Sequence[tuple[str, str]]

_UNTAGGED = ("system_prompt", "strategy_prompt")


@dataclass(frozen=True)
class Layout:
    """What a strategy adds to its own call's requests. None of it enters the history."""

    blocks: Mapping[str, str] = field(default_factory=dict)  # for the system message
    demonstration: Turns = ()  # user and assistant text, before the history
    examples: Turns = ()  # likewise, just before the task
    task: str | None = None  # the task's wording while the call runs
    context_last: bool = True  # if not, the changing blocks stand before the last message


async def render_blocks(blocks: Blocks, agent: Any, own: ContextBlocks, limits: FormatConfig) -> dict[str, str]:
    texts = {}
    for key, block in blocks.items():
        if block:
            value = block.value if block.code is None else await _value_of(block, agent)
            if block.code is not None and own._blocks.get(key) is block:
                own._evaluated[key] = value
            whole = isinstance(value, str) and len(value) <= (limits.max_string or len(value))
            texts[key] = value if whole else pformat(value, **limits.limits)
    return {key: text for key, text in texts.items() if text}


async def _value_of(block: Context, agent: Any) -> Any:
    assert block.code
    try:
        return await evaluate(block.code, {"self": agent})
    except Exception as error:  # the author's expression, or the model's: its failure is the block's text
        return without_addresses(f"{type(error).__name__}: {error}")


def evict(texts: dict[str, str], most_chars: int) -> int:
    """Replace whole blocks with a note, largest first, until the rest fit. Gives how many went."""
    excess, dropped = sum(map(len, texts.values())) - most_chars, 0
    for key in sorted(texts, key=lambda key: -len(texts[key])):
        if excess > 0:
            excess -= len(texts[key])
            texts[key] = f"(left out: its {len(texts[key])} characters do not fit)"
            dropped += 1
    return dropped


def joined(texts: Mapping[str, str]) -> str:
    return paragraphs(*(text if key in _UNTAGGED else f"<{key}>\n{text}\n</{key}>" for key, text in texts.items()))


def transcript(events: Sequence[Event], task: Event | None, layout: Layout, tool_user: str | None) -> list[ChatMessage]:
    """Every tool call is answered at once, and no answer lacks its call, whatever was cut short or filtered out.

    `tool_user` is the model, if its request has tools. Providers refuse past tool calls in one that has none.
    """
    messages = _turns(layout.demonstration)
    answered: set[Event] = set()
    attached: set[Media] = set()
    for index, event in enumerate(events):
        if isinstance(event, LLMOutput) and event.message and tool_user:
            later = (events[place] for place in range(index + 1, len(events)))
            answers = list(itertools.takewhile(lambda each: not isinstance(each, LLMOutput), later))
            messages.append(event.message if event.model == tool_user else _portable(event.message))
            messages += [_answer(call["id"], answers, answered) for call in event.message["tool_calls"]]
        elif isinstance(event, LLMOutput):
            messages.append({"role": "assistant", "content": event.text or "(empty reply)"})
        elif event is task:
            messages += _turns(layout.examples) + _from_user(layout.task or event.text, event.media, attached)
        else:
            messages += _from_user("" if event in answered else event.text, event.media, attached)
    return messages


def _from_user(text: str, media: Sequence[Media], attached: set[Media]) -> list[ChatMessage]:
    parts = [each.content_part() for each in dict.fromkeys(media) if each not in attached]
    attached.update(media)
    content = [{"type": "text", "text": text or "Shown by the cell:"}, *parts] if parts else text
    return [{"role": "user", "content": content}] if content else []


def _portable(message: ChatMessage) -> ChatMessage:
    """Without the reasoning and signatures that only the model which wrote it takes back."""
    calls = [{key: call[key] for key in ("id", "type", "function")} for call in message["tool_calls"]]
    return {"role": "assistant", "content": message["content"], "tool_calls": calls}


def _answer(tool_call_id: str, candidates: Sequence[Event], answered: set[Event]) -> ChatMessage:
    answers = [event for event in candidates if event.tool_call_id == tool_call_id]
    answered.update(answers)
    text = "\n".join(filter(None, (event.text for event in answers)))
    return {"role": "tool", "tool_call_id": tool_call_id, "content": text or "(no result: it has not run to its end)"}


def _turns(turns: Turns) -> list[ChatMessage]:
    return [
        {"role": role, "content": text}
        for turn in turns
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
