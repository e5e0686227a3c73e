"""A rollout's trace as labelled passages of plain text, for the terminal and the HTML report alike."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from nooa_opt.messages import plain, said
from nooa_opt.records import Exchange, Rollout, Trace
from nooa_opt.report import words

Kind = Literal["heading", "fact", "call", "message", "example", "earlier", "reply"]


class Passage(NamedTuple):
    kind: Kind
    label: str
    text: str


def headline(rollout: Rollout) -> str:
    return f"{rollout.candidate} on {rollout.task}: {measures(rollout)}"


def measures(rollout: Rollout) -> str:
    usage = _usage(rollout.score, rollout.calls, rollout.tokens, rollout.cost_usd)
    return f"{usage}, {rollout.seconds:.2f} s" + ", crashed" * rollout.crashed + ", held-out" * rollout.test


@lru_cache(maxsize=4096)  # a large page asks for the same few many times
def _usage(score: float, calls: int, tokens: int, usd: float) -> str:
    facts = [f"score {score:.3g}", words.counted(calls, "call"), words.counted(tokens, "token")]
    return ", ".join(facts + [words.dollars(usd)] * bool(usd))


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
        yield Passage("call", f"call {number} to {exchange.model}{exchange.caller and f', from {exchange.caller}'}", "")
        yield from _messages(exchange.messages, trace.exchanges[: number - 1])
        yield Passage("reply", "reply", said(exchange.reply))


def _messages(messages: Sequence[dict[str, Any]], before: Sequence[Exchange]) -> Iterator[Passage]:
    answered = [place for place, message in enumerate(messages) if message.get("role") == "assistant"]
    kind = _kind_of_past([messages[place - 1] for place in answered], before) if answered else "message"
    for place, message in enumerate(messages):
        role = str(message.get("role"))
        is_past = answered and place <= answered[-1] and role != "system"
        yield Passage(kind if is_past else "message", role, said(message))


def _kind_of_past(questions: Sequence[dict[str, Any]], before: Sequence[Exchange]) -> Kind:
    """Turns that come already answered are examples, unless they are earlier calls that are being sent again."""
    asked = {said(exchange.messages[-1]) for exchange in before if exchange.messages}
    return "example" if asked.isdisjoint(map(said, questions)) else "earlier"
