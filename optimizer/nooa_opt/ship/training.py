"""A run's successful rollouts as data for fine-tuning: chat JSONL, or trajectories in Harbor's ATIF."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from nooa_opt.errors import BadInput
from nooa_opt.records import Exchange, Rollout
from nooa_opt.report.review import Review

ATIF_VERSION = "ATIF-v1.5"

Message = dict[str, Any]
_MESSAGE_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id")


@dataclass(frozen=True)
class Conversation:
    """One request with its reply, which no later request of the rollout carried on."""

    model: str
    messages: list[Message]
    tools: list[Any]
    written: frozenset[int]  # where the model's own replies stand; other assistant turns are the prompt's examples


@dataclass(frozen=True)
class TrainingData:
    content: str
    lines: int
    left_out: int  # successful tasks whose requests the run did not record in full


def training_data(review: Review, form: Literal["chat", "atif"], candidate: str | None) -> TrainingData:
    lines: dict[str, None] = {}
    left_out = 0
    for rollout in _successes(review, candidate):
        conversations = _conversations(review.journal.trace(rollout).exchanges)
        left_out += conversations is None
        for number, conversation in enumerate(conversations or (), 1):
            record = _chat(conversation) if form == "chat" else _trajectory(review, rollout, number, conversation)
            lines[json.dumps(record) + "\n"] = None
    if not lines:
        none = "no rollout both called a model and scored 1 on a search task"
        why = f"its {left_out:,} successful rollouts were not recorded in full" if left_out else none
        raise BadInput(f"Run {review.id} has nothing to train on: {why}.")
    return TrainingData("".join(lines), len(lines), left_out)


def _successes(review: Review, candidate: str | None) -> list[Rollout]:
    """One for each search task: the named candidate's, or else the best's where it has one, and any other's if not."""
    rollouts, wanted = review.journal.rollouts(), review.candidate(candidate or "best").id
    tested = {rollout.task for rollout in rollouts if rollout.test}
    solved = [one for one in rollouts if one.score == 1 and not one.crashed and one.calls and one.task not in tested]
    chosen = {} if candidate else {one.task: one for one in solved}
    return list((chosen | {one.task: one for one in solved if one.candidate == wanted}).values())


def _conversations(exchanges: tuple[Exchange, ...]) -> list[Conversation] | None:
    """None if there is no telling how much of the call before it some call shared."""
    found: list[Conversation] = []
    for exchange in exchanges:
        starts_anew = not found or (exchange.messages and exchange.messages[0].get("role") == "system")
        if (shared := 0 if exchange.shared is None and starts_anew else exchange.shared) is None:
            return None
        last = found[-1] if found else Conversation("", [], [], frozenset())
        if found and shared == len(last.messages):
            found.pop()
        messages = [*last.messages[:shared], *exchange.messages, {"role": "assistant", **exchange.reply}]
        carried = last.written if shared == len(last.messages) else frozenset()
        found.append(Conversation(exchange.model, messages, exchange.tools, carried | {len(messages) - 1}))
    return found


def _chat(conversation: Conversation) -> dict[str, Any]:
    """A weight of 0 keeps a turn out of the loss: it is an example in the prompt, or is trained on in another line."""
    messages = [
        {key: message[key] for key in _MESSAGE_KEYS if message.get(key) is not None}
        | ({"weight": 0} if message["role"] == "assistant" and at not in conversation.written else {})
        for at, message in enumerate(conversation.messages)
    ]
    return {"messages": messages} | ({"tools": conversation.tools} if conversation.tools else {})


def _trajectory(review: Review, rollout: Rollout, number: int, conversation: Conversation) -> dict[str, Any]:
    agent = {"name": review.agent.stem, "version": rollout.candidate, "model_name": conversation.model}
    return {
        "schema_version": ATIF_VERSION,
        "session_id": f"{review.id}/{rollout.candidate}/{rollout.task}/{number}",
        "agent": agent | ({"tool_definitions": conversation.tools} if conversation.tools else {}),
        "steps": [{"step_id": at, **step} for at, step in enumerate(list(_steps(conversation)), 1)],
        "extra": {"task": rollout.task, "score": rollout.score},
    }


def _steps(conversation: Conversation) -> Iterator[dict[str, Any]]:
    """A tool's result is no step of its own, but the observation of the step that called it."""
    step: dict[str, Any] = {}
    for at, message in enumerate(conversation.messages):
        if message["role"] == "tool":
            result = {"source_call_id": message.get("tool_call_id"), "content": _text(message)}
            step.setdefault("observation", {"results": []})["results"].append(result)
            continue
        source = {"assistant": "agent", "user": "user"}.get(message["role"], "system")
        step = {"source": source, "message": _text(message)}
        if calls := message.get("tool_calls"):
            step["tool_calls"] = list(map(_tool_call, calls))
        if source == "agent" and at not in conversation.written:
            step["is_copied_context"] = True
        yield step


def _text(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(x.get("text", f"[{x.get('type')}]") for x in content)


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    arguments = call["function"].get("arguments")
    with suppress(ValueError, TypeError):
        arguments = json.loads(arguments)
    named = arguments if isinstance(arguments, dict) else {"text": arguments}
    return {"tool_call_id": call["id"], "function_name": call["function"]["name"], "arguments": named}
