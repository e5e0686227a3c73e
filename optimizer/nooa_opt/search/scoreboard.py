"""Turns figures into the run's outcome, and publishes it to the journal, the archive and the user."""

from collections.abc import Sequence
from dataclasses import replace

from nooa_opt import stats
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Outcome, Standing
from nooa_opt.rollout.bench import Bench
from nooa_opt.rollout.broker import Broker
from nooa_opt.search.front import hypervolume, non_dominated
from nooa_opt.search.population import Population
from nooa_opt.store.runs import ActiveRun

# The box for the hypervolume reaches this multiple of the seed's cost, so that it is fixed for a whole run.
BOX_COST = 4


class Scoreboard:
    def __init__(
        self, bench: Bench, run: ActiveRun, broker: Broker, population: Population, progress: Progress
    ) -> None:
        self._bench, self._run, self._broker = bench, run, broker
        self._population, self._progress = population, progress
        self._estimates: dict[str, Standing] = {}

    def estimated(self) -> list[Standing]:
        """The seed, each winner and each loser that traded score for cost, from the evidence so far."""
        traders = [d.candidate for d in self._population.decisions.values() if d.accepted or d.traded]
        return [self._estimate(name) for name in (SEED, *traders)]

    def _estimate(self, name: str) -> Standing:
        rollouts = self._population.evidence(name) or list(self._population.own(name).values())
        if name not in self._estimates or self._estimates[name].tasks != len(rollouts):
            score = self._population.estimate(name)
            interval = stats.rate_interval(score, len(rollouts))
            self._estimates[name] = replace(stats.standing(name, rollouts), score=score, interval=interval)
        return self._estimates[name]

    def outcome(self, standings: Sequence[Standing], best: str) -> Outcome:
        cost = self._bench.models.cost
        by_name = {standing.id: standing for standing in standings}
        front = non_dominated(sorted(standings, key=lambda standing: standing.id != best), cost)
        picks = {"best": best, "cheapest": next(x.id for x in front if x.score >= by_name[SEED].score or x.id == best)}
        limit = self._bench.settings.max_cost
        if limit is not None and (affordable := [x.id for x in front if cost(x) <= limit]):
            picks["under_max_cost"] = affordable[-1]
        return Outcome(
            run=self._run.id,
            verdict="unconfirmed",
            spent_usd=self._broker.spent_usd,
            rollouts=self._population.rollout_count,
            seed=by_name[SEED],
            best=by_name[best],
            front=tuple(front),
            cost_unit=self._bench.models.cost_unit,
            picks=picks,
            hypervolume=hypervolume(front, cost, BOX_COST * cost(by_name[SEED])),
            summary="The run is not finished, so these figures are estimates.",
        )

    def publish(self, outcome: Outcome | None = None) -> Outcome:
        """Save `outcome`, by default the estimated one, with the run's totals as they are now."""
        outcome = outcome or self.outcome(self.estimated(), self._population.champion_id)
        outcome = replace(outcome, spent_usd=self._broker.spent_usd, rollouts=self._population.rollout_count)
        before = self._run.journal.outcome()
        if outcome.ended or not before or [x.id for x in before.front] != [x.id for x in outcome.front]:
            self._run.archive.set_front(
                outcome, {x.id: self._population.candidates[x.id].source for x in outcome.front}
            )
        self._run.journal.set_fact("outcome", outcome)
        self._progress.front(outcome)
        return outcome
