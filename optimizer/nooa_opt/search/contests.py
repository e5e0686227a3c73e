"""Holds each child's race, and acts on the result: a new champion, or two lanes' winners combined."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from nooa_opt.progress import Progress
from nooa_opt.records import Candidate, Decision, Proposal
from nooa_opt.rewrite.merge import MergeConflict, merge
from nooa_opt.rollout.broker import Broker
from nooa_opt.search.ending import Ending
from nooa_opt.search.planner import Planner
from nooa_opt.search.population import Population
from nooa_opt.search.proposer import Proposer
from nooa_opt.search.race import Racer, Result
from nooa_opt.search.scoreboard import Scoreboard
from nooa_opt.search.trials import Trials

RACE_TASKS = (16, 64)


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
        longest = self._race_length(effort, aimed=bool(aim) and child.goal == "score")
        await self._planner.widen(rival, child.shown, longest)
        self._progress.doing(f"Racing {child.id} ({child.operator}) against {rival.id}")
        result = await self._racer.race(child, rival, aim, longest)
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
        return int(max(2, min(wanted, longest, self.total / 8)))
