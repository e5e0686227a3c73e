"""Runs one candidate on one task, and scores its answer outside the worker."""

import inspect
import reprlib
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from nooa_opt.broker.core import Broker
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.errors import BadInput, LimitReached, RunStopped
from nooa_opt.records import SEED, Candidate, Purpose, Rollout, Trace, TurnResult
from nooa_opt.rollout.dialogue import Dialogue, score_turns
from nooa_opt.rollout.fairness import SeedWatch
from nooa_opt.rollout.scorer_limit import ScorerTimeout, await_within, call_within
from nooa_opt.rollout.services import RolloutServices
from nooa_opt.rollout.tool_calls import RolloutTools, ToolLedger
from nooa_opt.rollout.workers import Handler, Job, Result, Workers
from nooa_tasks import Hosted, Score, Signature, Suite, SuiteError, Task, Turn
from nooa_tasks.hosting import Environments
from nooa_tasks.loading.conversations import by_turn
from nooa_tasks.packing import pack
from nooa_tasks.services import offer
from nooa_tasks.wording import explain, mismatch, name_of

FEWEST_SCORER_SECONDS = 10.0  # A short --timeout is meant for rollouts, and a scorer may have imports to do.


class Runner:
    def __init__(self, suite: Suite, entry: Signature, workers: Workers, broker: Broker) -> None:
        assert suite.scorer, "bind() gives every suite a scorer"
        self._suite, self._scorer, self._entry = suite, suite.scorer, entry
        self._workers, self._broker = workers, broker
        self._tool_ledger = ToolLedger(broker.journal)
        self._blocked = 0.0  # seconds for which synchronous scorers have held up every rollout
        self._scorer_hung: RunStopped | None = None
        self._judge_ledgers: WeakKeyDictionary[RolloutServices, CallLedger] = WeakKeyDictionary()

    async def run(self, candidate: Candidate, task: Task, sample: int = 0, test: bool = False) -> tuple[Rollout, Trace]:
        """Raises RunStopped, so that no score is recorded, if the suite is at fault or the seed was held back."""
        purpose: Purpose = "test" if test else "agent"
        scope, is_seed = f"{task.id}/{sample}", candidate.id == SEED
        ledger = CallLedger(purpose, scope, seed=is_seed, candidate=candidate.id, task=task.id)
        task = self._masked(task)
        dialogue, tools = Dialogue(task), RolloutTools(self._tool_ledger, ledger, self._workers.needs.of)
        with self._services(task, sample, test) as services:
            async with Environments(task, services) as environments:
                with _blaming("The environment", task, services):
                    inputs, staged = pack(dialogue.opening), await environments.start()
                handlers: dict[str, Handler] = {
                    "action": partial(self._act, environments, task, services),
                    "tool": tools.answer,
                }
                if task.is_conversation:
                    handlers["turn"] = partial(self._reply, dialogue, staged, services)
                with closing(tools):
                    result, seconds = await self._attempt(candidate, task, inputs, ledger, handlers, dialogue)
                score, turns = await self._grade(staged, result, dialogue.history, services)
                with _blaming("The environment", task, services):
                    await environments.aclose()
        rollout = Rollout(
            candidate.id,
            task.id,
            sample,
            score.value,
            score.feedback,
            crashed=result.error is not None,
            cost_usd=ledger.production_usd,
            tokens=ledger.tokens,
            calls=len(ledger.exchanges),
            seconds=seconds,
            test=test,
            denied=result.denied,
            replayed_usd=ledger.production_usd * ledger.replayed_share,
            group=task.group,
            judging_usd=services.cost_usd,
            cache_miss_usd=ledger.cost_usd - ledger.production_usd,
        )
        asked = by_turn([turn.inputs for turn in turns]) or task.shown_inputs
        answer = by_turn([turn.answer for turn in turns]) if turns else result.answer
        return rollout, Trace(
            asked,
            task.expected,
            answer,
            tuple(ledger.exchanges),
            result.output,
            tuple(turns),
            result.tools_used,
            tuple(tools.calls),
        )

    def _masked(self, task: Task) -> Task:
        """Answers will come with their secrets masked."""
        expected = self._workers.mask.hide(task.expected) if isinstance(task.expected, str) else task.expected
        return replace(task, expected=expected, turns=tuple(map(self._masked, task.turns)))

    async def first_rescored(self, recorded: Iterable[tuple[Rollout, Trace]]) -> Rollout | None:
        """The first recorded rollout that the scorer, as it is now, would not give the same score.

        If there is none, a run can go on under a scorer that was fixed after a fault.
        """
        tasks = {task.id: task for task in self._suite.tasks}
        for rollout, trace in recorded:
            task = tasks[rollout.task]
            if any(isinstance(value, Hosted) for value in task.inputs.values()):
                return rollout  # its environment is gone, so there is no telling
            if not rollout.crashed:
                with self._services(task, rollout.sample, rollout.test) as services:
                    history = [Turn(turn.inputs, turn.answer) for turn in trace.turns]
                    score, _ = await self._grade(self._masked(task), Result(trace.answer), history, services)
                    if score.value != rollout.score:
                        return rollout
        return None

    async def score(self, task: Task, answer: Any) -> Score:
        """The score of an answer that no rollout gave."""
        with self._services(task, 0, test=False) as services:
            return await self._score(task, answer, services)

    def _services(self, task: Task, sample: int, test: bool) -> RolloutServices:
        ledger = CallLedger("judge", f"judge/{task.id}/{sample}", final=test)
        self._judge_ledgers[services := RolloutServices(self._workers, self._broker, ledger)] = ledger
        return services

    async def _attempt(
        self,
        candidate: Candidate,
        task: Task,
        inputs: dict[str, Any],
        ledger: CallLedger,
        handlers: dict[str, Handler],
        dialogue: Dialogue,
    ) -> tuple[Result, float]:
        models = self._broker.models
        job = Job(
            candidate.source,
            self._entry.name,
            inputs,
            models.allowed[0],
            models.toolless,
            ledger.seed,
            candidate.files,
            task.is_conversation,
        )
        started, blocked = time.monotonic(), self._blocked

        def waited() -> float:
            return ledger.waited + dialogue.waited + self._blocked - blocked

        watch = SeedWatch(task, ledger, self._broker, self._workers) if ledger.seed else None
        complete: Handler = watch.complete if watch else partial(self._broker.complete, ledger=ledger)
        result = await self._workers.run(job, {"model": complete, **handlers}, waited)
        if watch:
            watch.require_fair(result)
        return result, max(0.0, time.monotonic() - started - waited()) + ledger.replayed_seconds

    @staticmethod
    async def _act(environments: Environments, task: Task, services: RolloutServices, body: Any) -> Any:
        with _blaming("The environment", task, services):
            return await environments.act(body)

    async def _reply(self, dialogue: Dialogue, task: Task, services: RolloutServices, answer: Any) -> Any:
        culprit, seconds, ledger = "The simulated user", self._scorer_seconds, self._judge_ledgers[services]
        with _blaming(culprit, task, services):
            try:
                return await await_within(seconds, dialogue.reply(task, services, answer), lambda: ledger.waited)
            except ScorerTimeout:
                raise _fault(culprit, task, f"it gave no reply within {seconds:g} seconds (--timeout).") from None

    async def _grade(
        self, task: Task, result: Result, history: Sequence[Turn], services: RolloutServices
    ) -> tuple[Score, list[TurnResult]]:
        if task.turns:
            return await score_turns(task, history, result.error, partial(self._score, services=services))
        if task.user:  # It is scored once, on its last answer.
            error = result.error and f"Turn {len(history) + 1}: {result.error}"
            task, result = replace(task, history=tuple(history)), Result(history[-1].answer if history else None, error)
        score = await self._grade_answer(task, result, services)
        return score, [TurnResult(turn.inputs, None, turn.answer) for turn in history]

    async def _grade_answer(self, task: Task, result: Result, services: RolloutServices) -> Score:
        if result.error is None:
            return await self._score(task, result.answer, services)
        if not self._suite.scores_unfinished:
            return Score(0.0, result.error)
        score = await self._score(task, None, services)
        return Score(score.value, f"{result.error}\n{score.feedback}")

    async def _score(self, task: Task, answer: Any, services: RolloutServices) -> Score:
        culprit = f"The scorer {name_of(self._scorer)}"
        with _blaming(culprit, task, services):
            given = await self._ask_scorer(culprit, task, answer, services)
        value, feedback = _parts(given)
        if not isinstance(value, int | float | Fraction | Decimal) or value != value or not 0 <= value <= 1:
            raise _fault(culprit, task, f"it returned {reprlib.repr(value)}, not a number from 0 to 1.")
        return Score(float(value), str(feedback or _plain_feedback(task, answer, float(value))))

    @property
    def _scorer_seconds(self) -> float:
        return max(FEWEST_SCORER_SECONDS, self._workers.settings.timeout)

    async def _ask_scorer(self, culprit: str, task: Task, answer: Any, services: RolloutServices) -> Any:
        if self._scorer_hung:  # Or each rollout in flight would wait for it in turn.
            raise self._scorer_hung
        offered = offer(services, self._scorer)
        scorer, started = partial(self._scorer, task, answer, **offered), time.monotonic()
        seconds, built_in = self._scorer_seconds, _is_built_in(self._scorer)
        try:
            given = scorer() if built_in else await call_within(seconds, scorer)
            self._blocked += time.monotonic() - started
            if not inspect.isawaitable(given):
                return given
            waited = (lambda: self._judge_ledgers[services].waited) if offered else None
            return await (given if built_in else await_within(seconds, given, waited))
        except ScorerTimeout:
            self._scorer_hung = _fault(culprit, task, f"it gave no score within {seconds:g} seconds (--timeout).")
            raise self._scorer_hung from None


def _is_built_in(scorer: Any) -> bool:
    """These have limits of their own, such as a Harbor task's for its tests."""
    module = getattr(getattr(scorer, "func", scorer), "__module__", None) or ""
    return module.startswith(("nooa_tasks.builtin", "nooa_tasks.scorers.matching"))


def _parts(given: Any) -> tuple[Any, Any]:
    value: Any = given.value if isinstance(given, Score) else given
    feedback = given.feedback if isinstance(given, Score) else ""
    return value.item() if type(value).__module__ == "numpy" and value.size == 1 else value, feedback


def _plain_feedback(task: Task, answer: Any, value: float) -> str:
    if value == 1:
        return "Correct."
    return f"Scored {value:.2g}." if task.expected is None else mismatch(task.expected, answer)


def _fault(culprit: str, task: Task, cause: str) -> RunStopped:
    place = f" ({task.place})" if task.place else ""
    return RunStopped(f"{culprit} failed on task {task.id}{place}, so no score was recorded: {cause}")


@contextmanager
def _blaming(culprit: str, task: Task, services: RolloutServices) -> Iterator[None]:
    """Whatever goes wrong in the suite's own code says nothing about the candidate."""
    try:
        yield
    except (LimitReached, RunStopped, BadInput):
        raise
    except SuiteError as error:
        raise _fault(culprit, task, str(error)) from error
    except (Exception, SystemExit) as error:
        services.raise_if_interrupted()
        raise _fault(culprit, task, explain(error)) from error
    services.raise_if_interrupted()
