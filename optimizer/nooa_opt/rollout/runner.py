"""Runs one candidate on one task, and scores its answer outside the worker."""

import inspect
import time

from nooa_opt.records import Candidate, Rollout, Trace
from nooa_opt.rollout.broker import Broker, Tab
from nooa_opt.rollout.workers import Job, Workers
from nooa_tasks import Score, Signature, Suite, Task


class Runner:
    def __init__(self, suite: Suite, entry: Signature, workers: Workers, broker: Broker) -> None:
        self._suite, self._entry, self._workers, self._broker = suite, entry, workers, broker

    async def run(self, candidate: Candidate, task: Task, sample: int = 0, test: bool = False) -> tuple[Rollout, Trace]:
        tab = Tab("test" if test else "agent", f"{task.id}/{sample}")
        job = Job(candidate.source, self._entry.name, task.inputs, self._broker.models.allowed[0])
        started = time.monotonic()
        result = await self._workers.run(job, {"model": lambda x: self._broker.complete(x, tab)}, lambda: tab.waited)
        seconds = time.monotonic() - started - tab.waited
        score = Score(0.0, result.error) if result.error else await self._score(task, result.answer)
        rollout = Rollout(
            candidate.id,
            task.id,
            sample,
            score.value,
            score.feedback,
            crashed=result.error is not None,
            cost_usd=tab.cost_usd,
            tokens=tab.tokens,
            calls=len(tab.exchanges),
            seconds=seconds,
            test=test,
        )
        return rollout, Trace(task.inputs, task.expected, result.answer, tuple(tab.exchanges), result.output)

    async def _score(self, task: Task, answer: object) -> Score:
        assert self._suite.scorer
        given = self._suite.scorer(task, answer)
        score = await given if inspect.isawaitable(given) else given
        return score if isinstance(score, Score) else Score(float(score))
