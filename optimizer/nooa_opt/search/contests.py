"""Holds each child's race, and acts on the result: a new champion, pared down or combined with another lane's."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from nooa_opt.progress import Progress
from nooa_opt.records import PARE, Candidate, Decision, Proposal, Rollout
from nooa_opt.rewrite.merge import MergeConflict, merge
from nooa_opt.rewrite.passages import Part, separate_parts, undone
from nooa_opt.rollout.broker import Broker
from nooa_opt.search.ending import Ending
from nooa_opt.search.planner import Planner
from nooa_opt.search.population import Population
from nooa_opt.search.proposer import Proposer
from nooa_opt.search.race import Racer, Result
from nooa_opt.search.scoreboard import Scoreboard
from nooa_opt.search.trials import Trials

RACE_TASKS = (16, 64)
MOST_PARTS = 4
AIMED_FIXES, OTHER_FIXES = 2, 3  # that a pared winner must keep


@dataclass
class Contests:
    _population: Population
    _trials: Trials
    _planner: Planner
    _proposer: Proposer
    _racer: Racer
    _scoreboard: Scoreboard
    _ending: Ending
    _broker: Broker
    _progress: Progress
    total: float = math.inf  # the rollouts that the run's limits allow
    _crowning: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def hold(self, child: Candidate, rival: Candidate, aim: Sequence[str] = (), effort: float = 0) -> Decision:
        """Race a child, and make it the champion if it wins."""
        aimed = bool(aim) and child.goal == "score"
        longest = self._race_length(effort, aimed)
        await self._planner.widen(rival, child.shown, longest)
        self._progress.doing(f"Racing {child.id} ({child.operator}) against {rival.id}")
        result = await self._racer.race(child, rival, aim, longest)
        decision = await self._settle(child, rival, result, effort)
        if decision.accepted and aimed:
            await self._pare(child, self._fixes(child, rival, aim))
        return decision

    def fitted(self, tasks: float) -> int:
        """A race's length, cut down so that a small run can still hold several."""
        return int(max(2, min(tasks, self.total / 8)))

    async def _pare(self, winner: Candidate, fixes: Sequence[Rollout]) -> None:
        """Undo each part of a winner's text that its fixes do not need. A short race would not see such a part harm."""
        parts = separate_parts(self._population.candidates[winner.parents[0]].source, winner.source, MOST_PARTS)
        best = winner
        needless: list[Part] = []
        for number, part in enumerate(parts, 1):
            if not fixes or len(needless) == len(parts) - 1:
                return
            reason = f"Undo part {number} of {len(parts)} of {winner.id}'s text, if its fixes do not need it."
            child = self._proposer.admit(PARE, Proposal(undone(winner.source, [*needless, part]), reason, (best.id,)))
            if isinstance(child, Candidate):
                result = await self._racer.match(child, fixes)
                await self._settle(child, best, result)
                if result.won:
                    best, needless = child, [*needless, part]

    def _fixes(self, winner: Candidate, rival: Candidate, aim: Sequence[str]) -> list[Rollout]:
        """A few of the failures that it mended, both aimed at and not. Those that it was shown prove least."""
        before, own = self._population.record(rival.id), self._population.own(winner.id).values()
        fixes = [x for x in own if x.task in before and x.score > before[x.task].score]
        fixes.sort(key=lambda fix: fix.task in winner.shown)
        aimed, others = [x for x in fixes if x.task in aim], [x for x in fixes if x.task not in aim]
        return aimed[:AIMED_FIXES] + others[:OTHER_FIXES] if aimed else []

    async def _settle(self, child: Candidate, rival: Candidate, result: Result, effort: float = 0.0) -> Decision:
        if not result.won:
            return self._decide(child, result, effort)
        async with self._crowning:
            champion = self._population.champion
            ahead = champion == rival or self._population.estimate(child.id) > self._population.estimate(champion.id)
            decision = self._decide(child, result, effort, crown=ahead)
            if champion != rival:
                await self._unite(rival, champion, child)
        return decision

    async def _unite(self, base: Candidate, one: Candidate, other: Candidate) -> None:
        """Two lanes have each beaten `base`. Where their edits combine, keep both."""
        try:
            source = merge(base.source, one.source, other.source, blend=True)
        except MergeConflict:
            return
        if source in (one.source, other.source):
            return
        reason = f"Combine {one.id} and {other.id}, which each beat {base.id}."
        both = self._proposer.admit("combine", Proposal(source, reason, (one.id, other.id)))
        if isinstance(both, Candidate):
            result = await self._racer.confirm(both, base, (one, other))
            self._decide(both, result, crown=result.won)

    def _decide(self, child: Candidate, result: Result, effort: float = 0.0, crown: bool = False) -> Decision:
        own = self._population.own(child.id).values()
        champion = child.id if crown else self._population.champion_id
        decision = Decision(
            candidate=child.id,
            accepted=result.won,
            why=result.why,
            gain=result.gain,
            spent_usd=self._broker.spent_usd,
            effort=effort + self._trials.cost(own) * len(own),
            cost_ratio=result.cost_ratio,
            traded=result.traded,
            champion=champion,
            score=self._population.estimate(champion),
        )
        self._population.add(decision)
        self._progress.decided(child, decision)
        if decision.accepted or decision.traded:
            self._scoreboard.publish()
            self._ending.keep_back()
        return decision

    def _race_length(self, effort: float, aimed: bool) -> int:
        """More evidence is worth buying when proposals are dear beside rollouts, or the run is large."""
        each = self._trials.cost(self._population.own(self._population.champion_id).values())
        shortest, longest = RACE_TASKS
        wanted = max(shortest, 2 * effort / each if each else 0, self.total / 64) * (1 if aimed else 2)
        return self.fitted(min(wanted, longest))
