"""The search: propose a rewrite, check it for free, race it, and keep the front."""

import asyncio
from collections import defaultdict
from random import Random
from typing import Any

from nooa_opt import stats
from nooa_opt.errors import LimitReached
from nooa_opt.operators import Situation, choose_operators
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Candidate, Decision, Outcome, Rejection, Rollout
from nooa_opt.rewrite.gates import Gates
from nooa_opt.rollout.bench import Bench
from nooa_opt.rollout.broker import Broker, Tab
from nooa_opt.rollout.runner import Runner
from nooa_opt.search.front import non_dominated
from nooa_opt.search.verdict import compare
from nooa_opt.store.archive import Archive
from nooa_opt.store.runs import Run
from nooa_tasks import Task

RACE_TASKS = 16


class Search:
    def __init__(
        self, bench: Bench, run: Run, broker: Broker, runner: Runner, archive: Archive, progress: Progress
    ) -> None:
        self.bench, self.run, self.broker, self.runner = bench, run, broker, runner
        self.archive, self.progress, self.journal = archive, progress, run.journal
        self.random = Random(bench.settings.seed)
        self.gates = Gates(bench.source, bench.entry, bench.search_tasks)
        self.candidates: dict[str, Candidate] = {}
        self.rollouts: dict[str, dict[str, Rollout]] = defaultdict(dict)
        self.best = self.add(Candidate(SEED, bench.source))
        self.kept = [SEED]

    def add(self, candidate: Candidate) -> Candidate:
        self.candidates[candidate.id] = candidate
        self.journal.record(candidate)
        self.archive.add(candidate)
        return candidate

    async def measure(self, candidate: Candidate, tasks: list[Task], test: bool = False) -> list[Rollout]:
        slots = asyncio.Semaphore(self.bench.concurrency)

        async def one(task: Task) -> Rollout:
            async with slots:
                rollout, trace = await self.runner.run(candidate, task, test=test)
            self.journal.record_rollout(rollout, trace)
            if not test:
                self.rollouts[candidate.id][task.id] = rollout
            return rollout

        done: list[Any] = await asyncio.gather(*map(one, tasks), return_exceptions=True)
        if errors := [x for x in done if isinstance(x, BaseException)]:
            raise errors[0]
        return done

    async def improve(self, number: int) -> None:
        parent, tab = self.best, Tab("reflector", str(number))
        record = self.rollouts[parent.id]
        failures = [rollout for rollout in record.values() if rollout.score < 1]
        situation = Situation(
            parent,
            self.random.sample(failures, min(3, len(failures))),
            record,
            None,
            None,
            {task.id: task for task in self.bench.search_tasks},
            self.candidates,
            {},
            [],
            self.rollouts.__getitem__,
            self.journal.trace,
            lambda messages: self.broker.complete({"model": self.bench.models.reflector, "messages": messages}, tab),
            self.bench.entry,
            self.bench.models,
            self.bench.settings,
            self.random,
        )
        operators = [operator for operator in choose_operators(self.bench.settings) if operator.applies(situation)]
        if not operators or number >= (self.bench.settings.max_rollouts or 10_000) / RACE_TASKS / 2:
            raise LimitReached("nothing is left to try")
        operator = self.random.choice(operators)
        proposal = await operator.propose(situation)
        if not isinstance(proposal, Rejection) and (why := self.gates.objection(proposal.source, parent.source)):
            proposal = Rejection(operator.name, parent.id, why, proposal.source, proposal.shown)
        if isinstance(proposal, Rejection):
            return self.journal.record(proposal)
        self.gates.remember(proposal.source)
        name, shown = f"c{len(self.candidates)}", parent.shown | proposal.shown
        child = self.add(Candidate(name, proposal.source, proposal.parents, operator.name, proposal.reason, shown))
        unseen = [task for task in self.bench.search_tasks if task.id not in shown]
        tasks = self.random.sample(unseen, min(RACE_TASKS, len(unseen)))
        ours, theirs = await self.measure(child, tasks), await self.measure(parent, tasks)
        gain = sum(a.score - b.score for a, b in zip(ours, theirs, strict=True)) / max(1, len(tasks))
        decision = Decision(child.id, gain > 0, f"{gain:+.0%} on {len(tasks)} tasks", gain, self.broker.spent_usd)
        self.journal.record(decision)
        self.progress.decided(child, decision)
        if decision.accepted:
            self.best = child
            self.kept.append(child.id)
        return None

    async def finish(self) -> Outcome:
        first = await self.measure(self.best, self.bench.search_tasks[:RACE_TASKS])
        tests = self.bench.test_tasks[:50]
        self.broker.reserved_usd = 3 * len(tests) * stats.standing(SEED, first).cost_usd
        try:
            for number in range(10_000):
                await self.improve(number)
        except LimitReached as limit:
            ended = str(limit)
        free, comparisons = self.bench.models.free, []
        if tests:
            sides = [await self.measure(side, tests, test=True) for side in (self.candidates[SEED], self.best)]
            comparisons.append(compare(sides[0], sides[1], free))
        standings = {name: stats.standing(name, list(self.rollouts[name].values())) for name in self.kept}
        outcome = Outcome(
            self.run.id,
            comparisons[0].verdict if comparisons else "unconfirmed",
            self.broker.spent_usd,
            len(self.journal.rollouts()),
            standings[SEED],
            standings[self.best.id],
            tuple(non_dominated(standings.values(), lambda x: x.tokens if free else x.cost_usd)),
            "tokens" if free else "usd",
            {"best": self.best.id},
            tuple(comparisons),
            ended=ended,
        )
        self.journal.set_fact("outcome", outcome)
        self.archive.set_front(outcome, {name: self.candidates[name].source for name in self.kept})
        return outcome
