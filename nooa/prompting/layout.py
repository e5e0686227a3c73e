"""Lays out a request: static blocks, then the history, which only grows and carries the blocks that change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nooa.agentdoc.preview import preview
from nooa.common.text import paragraphs, without_addresses
from nooa.config import FormatConfig
from nooa.context_blocks import Blocks, Context, ContextBlocks
from nooa.prompting.templates import evaluate
from nooa.unifiedllm.turns import ChatMessage

Turns = Sequence[tuple[str, str]]

_UNTAGGED = ("system_prompt", "strategy_prompt")


@dataclass(frozen=True)
class Layout:
    """What a strategy adds to its own call's requests. None of it enters the history."""

    blocks: Mapping[str, str] = field(default_factory=dict)  # for the system message
    instructions: str = ""  # for its end
    demonstration: Turns = ()  # user and assistant text, before the history
    examples: Turns = ()  # likewise, just before the task
    task: str | None = None  # the task's wording while the call runs
    context_last: bool = True  # if not, the changing blocks stand before the text of their message


async def render_blocks(blocks: Blocks, agent: Any, own: ContextBlocks, limits: FormatConfig) -> dict[str, str]:
    texts = {}
    for key, block in blocks.items():
        if block:
            value = block.value if block.code is None else await _value_of(block, agent)
            own.note_value(key, block, value)
            whole = isinstance(value, str) and len(value) <= (limits.max_string or len(value))
            texts[key] = value if whole else preview(value, **limits.limits)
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


def as_messages(turns: Turns) -> list[ChatMessage]:
    return [
        {"role": role, "content": text}
        for turn in turns
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
