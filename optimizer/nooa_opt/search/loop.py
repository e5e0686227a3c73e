"""The search. At each step it buys evidence if that is worth its price, and otherwise asks for another rewrite."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Any

from nooa_opt.broker.core import Broker
from nooa_opt.errors import BadInput, LimitReached
from nooa_opt.operators import Operator
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, STACK, Candidate, Decision, Outcome, Proposal, Rejection
from nooa_opt.rewrite.gates.checks import Gates
from nooa_opt.rollout.run_setup import RunSetup
from nooa_opt.rollout.runner import Runner
from nooa_opt.search.final_test import FinalTest
from nooa_opt.search.limits import together
from nooa_opt.search.pacing import Pacing
from nooa_opt.search.parents import Parent, parents_in_turn
from nooa_opt.search.policy import POLICY, Policy
from nooa_opt.search.population import Population
from nooa_opt.search.proposer import Proposer
from nooa_opt.search.sampler import Sampler
from nooa_opt.search.scoreboard import Scoreboard
from nooa_opt.search.trials import Trials, all_of
from nooa_opt.store.runs import ActiveRun

Step = Coroutine[Any, Any, None]


class Search:
    def __init__(
        self,
        setup: RunSetup,
        run: ActiveRun,
        broker: Broker,
        runner: Runner,
        operators: Sequence[Operator],
        gates: Gates,
        progress: Progress,
        policy: Policy = POLICY,
    ) -> None:
        self.setup, self.run, self.broker, self.progress, self.policy = setup, run, broker, progress, policy
        self.population = population = Population(run.journal, setup.search_tasks)
        if not population.candidates:
            population.add(Candidate(SEED, setup.source, files=setup.files))
        for candidate in population.candidates.values():
            run.archive.add(candidate)  # a kill may have come between the journal and the archive
        self.trials = trials = Trials(setup, broker, runner, run.journal, population, policy, progress)
        self.scoreboard = board = Scoreboard(setup, run, broker, population, policy, progress)
        self.proposer = Proposer(setup, run, broker, population, board, trials, operators, gates, policy, progress)
        self.sampler = Sampler(population, board, trials, policy)
        self.pacing = Pacing(setup, population, board, trials, self.proposer, policy)
        self.final_test = FinalTest(setup, run.journal, population, board, trials, policy, progress)
        self._broken: list[Candidate | Rejection] = []  # each is owed one repair
        self._proposing = 0
        self._stuck = False  # no operator applied, and nothing has happened since
        self._ended = ""  # why no more is proposed

    async def complete(self, entrants: Sequence[Proposal] = ()) -> Outcome:
        """Search until a limit is reached, settle which candidate is best, and test it. `entrants` are tried first."""
        await self._probe()
        if not (outcome := self.final_test.picked()):
            self._ended = self.pacing.reason_not_to_start()
            if not self._ended:
                for entrant in entrants:
                    self.proposer.admit("earlier run", entrant)
                await self._take_steps(self._next_search_step)
                why = self._ended
                await self._take_steps(self._next_final_step)
                self._ended = why or self.pacing.reason_stuck()
                self.scoreboard.revise()
            outcome = replace(self.scoreboard.outcome(), ended=self._ended)
        outcome = await self.final_test.give_verdict(outcome)
        await self.broker.drain()
        return self.scoreboard.publish(outcome)

    async def enter(self, edit: Proposal) -> tuple[Candidate, Decision] | Rejection:
        """Score an edit from outside the search. A finished run keeps its verdict, which that edit had no part in."""
        before, child = self.run.journal.outcome(), self.proposer.admit("submit", edit)
        if isinstance(child, Rejection):
            return child
        self.scoreboard.frozen = bool(before and before.ended)
        await self.trials.measure(child, self.sampler.fair_tasks(child, self.policy.front_tasks[0]))
        await self._take_steps(self._next_final_step)
        if before and before.ended:
            now = self.scoreboard.outcome()
            self.scoreboard.publish(replace(before, front=now.front, hypervolume=now.hypervolume))
        return child, self.population.decisions[child.id]

    def _next_search_step(self) -> Step | None:
        """Measure, stack or propose, in that order of preference. None if there is nothing to start now."""
        sampler, pacing, price = self.sampler, self.pacing, self.pacing.proposal_price()
        self.trials.limits.keep_back(together(self.final_test.price(self.scoreboard.picks), pacing.settling_price()))
        wanted = sampler.owed() or sampler.owed_to_edits(price) or sampler.worth_buying(price, pacing.evidence_markup())
        if wanted:
            return self._measure(*wanted)
        if not self._ended and self.proposer.stack():
            return self._next_search_step()
        self._ended = self._ended or pacing.reason_to_end(self._proposing)
        if self._ended or self._stuck or self._proposing + len(sampler.busy) > pacing.overlap():
            return None
        self._proposing += 1
        return self._propose()

    def _next_final_step(self) -> Step | None:
        """No proposal competes for the money now, so evidence is bought more freely."""
        sampler, price = self.sampler, self.pacing.proposal_price()
        self.trials.limits.keep_back(self.final_test.price(self.scoreboard.picks))
        wanted = sampler.owed() or sampler.owed_to_front() or sampler.worth_buying(price, self.policy.final_discount)
        return self._measure(*wanted) if wanted else None

    async def _take_steps(self, next_step: Callable[[], Step | None]) -> None:
        """Keep several steps going, so that a reflection overlaps rollouts, until there is none or a limit is met."""
        running: set[asyncio.Task[None]] = set()
        at_once = self.pacing.steps_at_once()
        try:
            while True:
                self.scoreboard.update()
                while len(running) < at_once and (step := next_step()):
                    running.add(asyncio.create_task(step))
                if not running:
                    return
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                if any(task.exception() for task in done):
                    await all_of(running)  # the others' calls are paid for, so their results are kept
                running -= done
        except LimitReached as limit:
            self._ended = self._ended or str(limit)
            self.scoreboard.update()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _measure(self, candidate: Candidate, tasks: Sequence[str]) -> Step:
        async def step() -> None:
            self.progress.doing(f"Running {candidate.id} ({candidate.operator})")
            is_new = not self.population.own(candidate.id)
            try:
                await self.trials.measure(candidate, tasks)
            finally:
                self.sampler.busy.remove(candidate.id)
            self._stuck = False
            if is_new and candidate.operator != STACK and self.population.is_broken(candidate):
                self._broken.append(candidate)

        self.sampler.busy.add(candidate.id)
        return step()

    async def _propose(self) -> None:
        """Repair a broken rewrite, or else rewrite the first parent to which an operator applies."""
        broken = self._broken.pop() if self._broken else None
        parents = parents_in_turn(self.scoreboard.ranking, self.population, self.policy)
        before = self.population.rollout_count
        if broken:
            name = broken.parent if isinstance(broken, Rejection) else broken.parents[0]
            parents = [Parent(self.population.candidates[name])]
        try:
            for parent in parents:
                if child := await self.proposer.propose(parent, broken):
                    break
        except LimitReached as limit:
            raise LimitReached(self.pacing.cannot_pay(self._proposing)) from limit
        finally:
            self._proposing -= 1
        self._stuck = not (child or broken or self.population.rollout_count > before)
        if isinstance(child, Rejection) and child.draft:
            self._broken.append(child)

    async def _probe(self) -> None:
        """Learn what a rollout costs."""
        self.progress.doing("Running the seed")
        try:
            async with asyncio.timeout(seconds := self.pacing.seconds_for_probe()):
                for task in self.setup.search_tasks[:2]:
                    (rollout,) = await self.trials.measure(self.population.candidates[SEED], [task.id])
                    if rollout.denied:
                        raise BadInput(f"The sandbox stopped the seed.\n{rollout.feedback}")
        except TimeoutError:
            if not self.population.own(SEED):
                raise BadInput(
                    f"The embedded model did not finish one task of {self.setup.suite.name} in {seconds:g} seconds."
                    " Use --model with a strong one, or set --timeout to wait for this one."
                ) from None
        except LimitReached as limit:
            if not self.population.own(SEED):
                raise BadInput(f"The limits do not allow one rollout of the seed: {limit}.") from limit
        if small := self.pacing.too_small():
            self.progress.note(f"{small}. A useful run needs a few hundred.")
