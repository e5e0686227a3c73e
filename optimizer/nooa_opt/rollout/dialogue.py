"""Gives a worker a conversation's turns, one at a time, and scores them. Later turns and all answers stay here."""

import asyncio
import inspect
import reprlib
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from nooa_opt.records import TurnResult
from nooa_opt.rollout.services import RolloutServices
from nooa_tasks import Score, SuiteError, Task, Turn
from nooa_tasks.inputs import Hosted, labelled
from nooa_tasks.loading.conversations import scored_turns
from nooa_tasks.packing import pack
from nooa_tasks.services import offer
from nooa_tasks.simulated import message_parameter

MOST_TURNS = 100  # of a simulated user
Scoring = Callable[[Task, Any], Awaitable[Score]]


class Dialogue:
    """One rollout's conversation. For a task of one call, it has one turn."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.opening = (task.turns[0] if task.turns else task).inputs
        self._asked: dict[str, Any] | None = labelled(self.opening)  # None once the conversation is over
        self.history: list[Turn] = []
        self._one_at_a_time = asyncio.Lock()
        self._user_seconds, self._user_began = 0.0, 0.0

    @property
    def waited(self) -> float:
        """Seconds that the simulated user has taken, which are not the agent's."""
        return self._user_seconds + (time.monotonic() - self._user_began if self._user_began else 0.0)

    async def reply(self, staged: Task, services: RolloutServices, answer: Any) -> dict[str, Any] | None:
        """Takes the answer to a turn, and gives the next turn's inputs, or None at the end."""
        async with self._one_at_a_time:
            if self._asked is None:
                return None
            self.history.append(Turn(self._asked, answer))
            if self._task.user:
                inputs = await self._from_user(staged, services)
                self._asked = None if inputs is None else self._asked | labelled(inputs)
            else:
                inputs = next((turn.inputs for turn in self._task.turns[len(self.history) :]), None)
                self._asked = None if inputs is None else labelled(inputs)
            return None if inputs is None else {"inputs": pack(inputs), "keep": bool(self._task.user)}

    async def _from_user(self, staged: Task, services: RolloutServices) -> dict[str, Any] | None:
        user = self._task.user
        assert user
        self._user_began = time.monotonic()
        try:
            said = user(staged, tuple(self.history), **offer(services, user))
            said = await said if inspect.isawaitable(said) else said
        finally:
            self._user_seconds, self._user_began = self.waited, 0.0
        if said is None:
            return None
        if len(self.history) >= MOST_TURNS:
            raise SuiteError(f"it was still talking after {MOST_TURNS} turns. Return None to end the conversation.")
        if isinstance(said, str):
            return {message_parameter(self._task): said}
        if not isinstance(said, dict) or any(isinstance(value, Hosted) for value in said.values()):
            raise SuiteError(f"it returned {reprlib.repr(said)}, not text, a dict of inputs or None.")
        return said


async def score_turns(
    task: Task, history: Sequence[Turn], error: str | None, score: Scoring
) -> tuple[Score, list[TurnResult]]:
    """The mean over the turns that have an answer. One that a crash cut off scores 0."""
    results, faults, scored = [], [], scored_turns(task)
    for index, turn in enumerate(task.turns):
        counts, answered = any(turn is one for one in scored), index < len(history)
        answer = history[index].answer if answered else None
        given = Score(
            0.0,
            "An earlier turn failed, so this one was not run."
            if index > len(history)
            else error or "It got no answer.",
        )
        if answered and counts:
            given = await score(replace(turn, id=f"{task.id}/{turn.id}", history=tuple(history[: index + 1])), answer)
        value, feedback = given.value if counts else None, given.feedback if counts or not answered else ""
        results.append(TurnResult(turn.shown_inputs, turn.expected, answer, value, feedback))
        if index == len(history) or (answered and counts and given.value < 1):
            faults.append(f"Turn {index + 1} of {len(task.turns)}: {feedback}")
    mean = fmean(result.score for result in results if result.score is not None)
    return Score(mean, "\n".join(faults) or "Correct."), results
