"""Runs the rollouts that the search asks for, each only once and within the user's limits."""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from statistics import fmean
from typing import TypeVar

from nooa_opt.broker.core import Broker
from nooa_opt.errors import LimitReached
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Candidate, Rollout, Trace
from nooa_opt.rollout.run_setup import RunSetup
from nooa_opt.rollout.runner import Runner
from nooa_opt.search.limits import Limits, Outlay
from nooa_opt.search.policy import Policy
from nooa_opt.search.population import Population
from nooa_opt.store.journal import Journal

T = TypeVar("T")


async def all_of(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like gather, but a failure waits for the rest: their calls are paid for, so their results are kept."""
    results = await asyncio.gather(*work, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors:
        raise next((error for error in errors if not isinstance(error, LimitReached)), errors[0])
    return [result for result in results if not isinstance(result, BaseException)]


class Trials:
    def __init__(
        self,
        setup: RunSetup,
        broker: Broker,
        runner: Runner,
        journal: Journal,
        population: Population,
        policy: Policy,
        progress: Progress,
    ) -> None:
        self._setup, self._broker, self._runner, self._policy = setup, broker, runner, policy
        self._journal, self._population, self._progress = journal, population, progress
        self._tasks = {task.id: task for task in (*setup.search_tasks, *setup.test_tasks)}
        self._slots = asyncio.Semaphore(setup.concurrency)
        self._running: dict[tuple[str, str], asyncio.Future[Rollout]] = {}
        self._drafts = journal.fact("draft rollouts", int) or 0
        seconds = journal.fact("seconds", float) or 0.0
        self.limits = Limits(setup.settings, broker, policy, population.rollout_count + self._drafts, seconds)
        progress.spent(broker.spent_usd, broker.spent_tokens, population.rollout_count)

    def price(self, name: str) -> Outlay:
        """What a rollout of this candidate is likely to take, judging included, if none of it is replayed."""
        return self._price_of(list((self._population.own(name) or self._population.own(SEED)).values())[-32:])

    def _price_of(self, recent: Sequence[Rollout]) -> Outlay:
        # The embedded model's calls share the processor, and each is timed by its own share, so those times add up.
        overlap = 1 if self._setup.models.embedded else self._setup.concurrency
        seconds = fmean(rollout.seconds for rollout in recent) / overlap
        judging = fmean(rollout.judging_usd for rollout in recent)
        return Outlay(fmean(rollout.billed_usd for rollout in recent) + judging, 1, seconds)

    async def measure(self, candidate: Candidate, tasks: Sequence[str], test: bool = False) -> list[Rollout]:
        """The candidate's rollouts on these tasks, running those that it does not have yet."""
        own = self._population.own(candidate.id, test)
        missing = [(candidate.id, task) for task in tasks if task not in own]
        for key in missing:
            if key not in self._running:
                self._running[key] = asyncio.ensure_future(self._record(candidate, key[1], test))
        await all_of([self._running[key] for key in missing])
        return [own[task] for task in tasks]

    async def try_draft(self, draft: Candidate, tasks: Sequence[str]) -> list[tuple[Rollout, Trace]]:
        """Run a rewrite that is no candidate yet. If it becomes one, replay makes these tasks free.

        It may be far dearer than its parent, so the first task shows how many of the others the limits can spare.
        """
        tried = await self._run_draft(draft, tasks[:1])
        each = max((self.limits.share(self._price_of([rollout])) for rollout, _ in tried), default=1)
        return tried + await self._run_draft(draft, tasks[1 : int(self._policy.looking_share / each)])

    async def _run_draft(self, draft: Candidate, tasks: Sequence[str]) -> list[tuple[Rollout, Trace]]:
        self._drafts += len(tasks)
        self._journal.set_fact("draft rollouts", self._drafts)
        return await all_of(self._run(draft, task, test=False) for task in tasks)

    async def _run(self, candidate: Candidate, task: str, test: bool) -> tuple[Rollout, Trace]:
        async with self._slots:
            self.limits.start_rollout()
            return await self._runner.run(candidate, self._tasks[task], test=test)

    async def _record(self, candidate: Candidate, task: str, test: bool) -> Rollout:
        try:
            rollout, trace = await self._run(candidate, task, test)
        finally:
            del self._running[candidate.id, task]
        self._journal.record_rollout(rollout, trace)
        self._journal.set_fact("seconds", self.limits.seconds)
        self._population.note(rollout)
        self._progress.spent(self._broker.spent_usd, self._broker.spent_tokens, self._population.rollout_count)
        return rollout
