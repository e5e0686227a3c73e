"""A rollout's trace as labelled passages of plain text, for the terminal and the HTML report alike."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from nooa_opt.messages import plain, said
from nooa_opt.records import Rollout, Trace
from nooa_opt.report import words


class Passage(NamedTuple):
    kind: Literal["heading", "fact", "call", "message", "reply"]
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
        yield Passage("fact", name, plain(value))
    yield Passage("fact", "expected", plain(trace.expected))
    yield Passage("fact", "answer", plain(trace.answer))
    for label, content in (("feedback", rollout.feedback), ("printed", trace.output)):
        if content:
            yield Passage("fact", label, content)
    for call in trace.tool_calls:
        yield Passage("fact", f"{call.tool} ({call.how})", f"{plain(call.arguments)} gave {call.outcome}")
    for number, exchange in enumerate(trace.exchanges, 1):
        yield Passage("call", f"call {number} to {exchange.model}", "")
        for message in exchange.messages:
            yield Passage("message", str(message.get("role")), said(message))
        yield Passage("reply", "reply", said(exchange.reply))
