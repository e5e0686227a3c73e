"""Runs the reflector as a confined agent that may look into the run, and try an edit, before it answers."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from nooa.common.chat import Reply
from nooa.common.text import CHARS_PER_TOKEN
from nooa_opt.broker.core import CallRefused
from nooa_opt.broker.ledger import WaitClock
from nooa_opt.errors import LimitReached, RunStopped
from nooa_opt.messages import said
from nooa_opt.operators.base import Situation
from nooa_opt.operators.material import Material
from nooa_opt.operators.reflector import REPLY_TOKENS, Answer, fenced, single_call
from nooa_opt.rollout.workers import Job, Workers
from nooa_opt.settings import Settings
from nooa_tasks import Hosted, action
from nooa_tasks.packing import pack

AGENT = Path(__file__).parent / "agent/reflector.py"  # in no package, so that a worker imports nothing else with it
QUESTIONS = ("results", "tasks", "trace", "images", "source", "files", "manual", "try_edit")
LAST_TURN = "That was your last look. Give your reply now, as text."
UNFINISHED = "The edit that the reflector last tried. The budget did not allow its closing reply."
CELL_SECONDS = 120.0  # for all of its code together; its calls and trials do not count


class Investigator(AsyncExitStack):
    """Its workers start when first needed. They get none of the grants that the user gave the agent."""

    def __init__(self, settings: Settings, private_paths: Sequence[str]) -> None:
        super().__init__()
        self._settings = Settings(agent=str(AGENT), timeout=CELL_SECONDS, no_sandbox=settings.no_sandbox)
        self._private_paths = private_paths
        self._workers: Workers | None = None
        self._starting = asyncio.Lock()

    async def ask(self, situation: Situation, guide: str, request: str, images: Sequence[str]) -> Answer:
        model = situation.models.reflector or ""
        turns = _affordable_turns(situation, len(guide) + len(request))
        if turns == 1 or not situation.models.calls_tools(model):
            return await single_call(situation, guide, request, images)
        async with self._starting:
            self._workers = self._workers or await self.enter_async_context(
                Workers(self._settings, self._private_paths)
            )
        session = _Session(situation)
        inputs = pack({"run": Hosted(_Run), "guide": guide, "request": request, "images": list(images), "turns": turns})
        job = Job(AGENT.read_text("utf-8"), "Reflector.reflect", inputs, model)
        try:
            result = await self._workers.run(job, {"model": session.call, "action": session.act}, session.waited)
            answer = None if result.error else Answer(str(result.answer))
        except _Answered as answered:
            answer = answered.answer
        except LimitReached:
            if not (edit := session.material.last_tried):
                raise
            answer = Answer("\n".join([UNFINISHED, edit if "```" in edit else fenced(edit, "python")]))
        if not answer and not session.turns:
            if not session.refusal:
                raise RunStopped(f"The reflector's worker failed before its first call:\n{result.error}")
            if session.refusal.kind == "context_overflow":
                raise session.refusal
        # Its server may not take tools, or its own code may have ended the worker.
        answer = answer or await single_call(situation, guide, request, images)
        return answer._replace(read=frozenset(session.material.read))


def _affordable_turns(situation: Situation, characters: int) -> int:
    """A look is wasted unless the budget can then hold the worst case of an answer to a prompt twice as long."""
    price = situation.models.prices[situation.models.reflector or ""]
    look = price.read * characters / CHARS_PER_TOKEN + price.written * REPLY_TOKENS
    answer = price.read * 2 * characters + price.written * 2 * REPLY_TOKENS
    looks = (situation.spare_usd() - answer) / look if look else situation.turns
    return max(1, int(min(situation.turns, 1 + looks)))


class _Run:
    """The worker's handle on the run. `_Session.act` answers for it."""

    @action
    def ask(self, question: str, *arguments: Any) -> Any: ...


class _Answered(Exception):
    """Ends the worker. The reply is taken here, where it is known if it was cut off."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class _Session:
    """Serves one reflection's worker, and holds it to its turns."""

    def __init__(self, situation: Situation) -> None:
        self._situation, self.material = situation, Material(situation)
        self.turns = 0
        self.refusal: CallRefused | None = None
        self._clock = WaitClock()

    def waited(self) -> float:
        return self._clock.seconds

    async def call(self, request: Any) -> Reply:
        messages, options = list(request["messages"]), {"tools": request.get("tools")}
        left = _affordable_turns(self._situation, sum(len(said(message)) for message in messages))
        if self.turns and (left == 1 or self.turns + 1 >= self._situation.turns):
            messages[-1] = messages[-1] | {"content": f"{said(messages[-1])}\n\n{LAST_TURN}"}
            options["tool_choice"] = "none" if options["tools"] else None
        try:
            with self._clock.call():
                reply = await self._situation.ask(messages, **options)
        except CallRefused as refusal:
            self.refusal = refusal
            raise
        self.turns += 1
        cut_off = reply["finish_reason"] == "length"
        if cut_off or not reply["message"].get("tool_calls") or self.turns > self._situation.turns:
            raise _Answered(Answer(said(reply["message"]), cut_off))
        return reply

    async def act(self, body: Any) -> dict[str, Any]:
        try:
            question, *arguments = body["args"]
            if question not in QUESTIONS:
                raise ValueError(f"Ask for one of {', '.join(QUESTIONS)}.")
            with self._clock.call():
                return {"result": await getattr(self.material, question)(*arguments)}
        except LimitReached:
            return {"refused": "The run's limits allow no more trials."}
        except (ValueError, TypeError, KeyError) as error:
            return {"refused": str(error)}
