"""The search: propose a rewrite, check it for free, race it against the champion, and keep what wins."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from nooa_opt.errors import BadInput, LimitReached
from nooa_opt.operators import Operator
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Candidate, Decision, Outcome, Proposal, Rejection
from nooa_opt.rewrite.gates import Gates
from nooa_opt.rollout.bench import Bench
from nooa_opt.rollout.broker import Broker
from nooa_opt.rollout.runner import Runner
from nooa_opt.search.contests import RACE_TASKS, Contests
from nooa_opt.search.ending import Ending
from nooa_opt.search.planner import SURVEY, Plan, Planner
from nooa_opt.search.population import Population
from nooa_opt.search.proposer import Proposer
from nooa_opt.search.race import Racer
from nooa_opt.search.scoreboard import Scoreboard
from nooa_opt.search.trials import Trials, all_of
from nooa_opt.store.runs import ActiveRun

PROBE = 2  # seed rollouts that tell what a rollout costs
FIRST_SURVEY = 24
FEWEST_ROLLOUTS = 20  # a budget that buys fewer can show nothing
PATIENCE = 40  # proposals in a row without a winner
PATIENCE_WITHOUT_REFLECTOR = 8
REJECTIONS_IN_A_ROW = 8


def lanes_for(concurrency: int) -> int:
    """Each lane saves time but costs a little score, so they come only with slots to spare."""
    return max(1, concurrency // 2 - 2)


class Search:
    def __init__(
        self,
        bench: Bench,
        run: ActiveRun,
        broker: Broker,
        runner: Runner,
        operators: Sequence[Operator],
        gates: Gates,
        progress: Progress,
    ) -> None:
        self.bench, self.run, self.broker, self.progress = bench, run, broker, progress
        self.population = population = Population(run.journal)
        if not population.candidates:
            population.add(Candidate(SEED, bench.source))
        for candidate in population.candidates.values():
            run.archive.add(candidate)  # a kill may have come between the journal and the archive
        random = Random(f"{bench.settings.seed}/{population.rollout_count}")
        self.trials = trials = Trials(bench, broker, runner, run.journal, population, progress)
        self.planner = planner = Planner(bench.search_tasks, population, trials, random)
        self.proposer = Proposer(bench, run, broker, population, planner, operators, gates, progress)
        self.scoreboard = Scoreboard(bench, run, broker, population, progress)
        self.ending = Ending(bench, planner.panel, population, trials, self.scoreboard, run.journal, progress)
        racer = Racer(population, trials, random)
        self.contests = Contests(
            population, trials, planner, self.proposer, racer, self.scoreboard, self.ending, broker, progress
        )
        self._news = asyncio.Event()  # wakes idle lanes
        self._losses = self._rejections = 0  # in a row
        self._effort = 0.0  # of the latest proposal
        self._stopping = False

    async def complete(self, entrants: Sequence[Proposal] = ()) -> Outcome:
        """Search until a limit is reached, then give the verdict. `entrants` are tried first."""
        await self._probe()
        why = ""
        try:
            if not self.run.journal.fact("picked", Outcome):
                await self._open(entrants)
                await all_of(self._lane() for _ in range(lanes_for(self.bench.concurrency)))
                why = "no operator has anything left to try"
        except LimitReached as limit:
            why = str(limit)
        outcome = await self.ending.finish(why)
        await self.broker.drain()
        return self.scoreboard.publish(outcome)

    async def enter(self, source: str) -> tuple[Candidate, Decision] | Rejection:
        """Race a file from outside the search. A finished run keeps its verdict, which that file had no part in."""
        rival, before = self.population.champion, self.run.journal.outcome()
        parent = min(
            self.population.candidates.values(),
            key=lambda x: len(set(x.source.splitlines()) ^ set(source.splitlines())),
        )
        child = self.proposer.admit("submit", Proposal(source, "The user's own edit.", (parent.id,)))
        if isinstance(child, Rejection):
            return child
        decision = await self.contests.hold(child, rival)
        if before and before.ended:
            self.scoreboard.publish(await self.ending.include(before, child.id) if decision.accepted else before)
        return child, decision

    async def _lane(self) -> None:
        """Several lanes run at once, so that one's reflection overlaps another's race."""
        try:
            while not self._stopping:
                if await self.improve(await self._plan()):
                    self._news.set()
                elif self.proposer.busy:  # another lane's result may give this one something to try
                    self._news.clear()
                    await self._news.wait()
                elif not await self.planner.look_further():
                    return
        except BaseException:
            self._stopping = True
            raise
        finally:
            self._news.set()

    async def improve(self, plan: Plan) -> bool:
        """Try one rewrite, and one repair if it breaks. False if no operator applies."""
        operator = self.proposer.choose(plan)
        if operator is None:
            return False
        with self.planner.trying(plan), self.proposer.trying(operator, plan):
            rival = self.population.champion
            child, self._effort = await self.proposer.propose(operator, plan)
            self._news.set()
            aim = plan.aim if plan.was_shown_to(child) else ()
            won = isinstance(child, Candidate) and (await self.contests.hold(child, rival, aim, self._effort)).accepted
        self._losses = 0 if won else self._losses + 1
        self._rejections = self._rejections + 1 if isinstance(child, Rejection) else 0
        if not won and not plan.broken and self._is_broken(child):
            await self.improve(replace(plan, broken=child))
        return True

    async def _probe(self) -> None:
        """Learn what a rollout costs, and size the run to that."""
        seed = self.population.candidates[SEED]
        self.progress.doing("Running the seed")
        try:
            for task in self.bench.search_tasks[:PROBE]:
                (rollout,) = await self.trials.measure(seed, [task.id])
                if rollout.denied:
                    raise BadInput(f"The sandbox stopped the seed.\n{rollout.feedback}")
        except LimitReached as limit:
            if not self.population.own(SEED):
                raise BadInput(f"The limits do not allow one rollout of the seed: {limit}.") from limit
        self.trials.learn_judging_cost()
        self.contests.total = self.population.rollout_count + max(0.0, self.trials.allowance().times)
        self.ending.size_for(self.contests.total)
        self.scoreboard.publish()

    async def _open(self, entrants: Sequence[Proposal]) -> None:
        """Look at the seed's work, and finish the races that an interruption left open."""
        seed, option = self.population.candidates[SEED], self.trials.allowance().option
        if self.contests.total < FEWEST_ROLLOUTS:
            small = f"{option} allows about {self.contests.total:.0f} rollouts, too few to learn anything"
            self.progress.note(f"{small}. A useful run needs a few hundred.")
            if option != "--max-rollouts":
                self.ending.size_for(0)
                raise LimitReached(small)
        if self.bench.suite.needs_strong_model and self.bench.models.embedded and not self.population.estimate(SEED):
            self.ending.size_for(0)
            raise LimitReached("the embedded model solved none of the first tasks")
        self.ending.keep_back()
        await self.planner.widen(seed, frozenset(), int(min(FIRST_SURVEY, self.contests.total / 8)))
        self.scoreboard.publish()
        for entrant in entrants:
            self.proposer.admit("earlier run", entrant)
        for name, child in list(self.population.candidates.items())[1:]:
            if name not in self.population.decisions:
                await self.contests.hold(child, self.population.champion)

    async def _plan(self) -> Plan:
        if self._rejections >= REJECTIONS_IN_A_ROW:
            last = self.population.rejections[-1].why.rstrip(".")
            raise LimitReached(f"its last {self._rejections} proposals were all rejected, the last with: {last}")
        if self._losses >= (PATIENCE if self.bench.models.reflector else PATIENCE_WITHOUT_REFLECTOR):
            raise LimitReached(f"none of its last {self._losses} proposals won")
        # A survey or a proposal that no race can follow is money thrown away.
        needed = self.trials.price(self.population.champion_id, SURVEY + self.contests.fitted(RACE_TASKS[0]))
        proposing = self._effort if self.bench.models.cost_unit == "usd" else 0.0
        self.trials.require(needed._replace(usd=needed.usd + proposing))
        return await self.planner.plan()

    def _is_broken(self, child: Candidate | Rejection) -> bool:
        if isinstance(child, Rejection):
            return bool(child.draft)
        own = self.population.own(child.id).values()
        before = self.population.record(child.parents[0])
        return 2 * sum(r.crashed and not (r.task in before and before[r.task].crashed) for r in own) > len(own)
