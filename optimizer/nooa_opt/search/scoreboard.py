"""Keeps the ranking up to date, and publishes it to the journal, the archive and the user."""

from dataclasses import replace

from nooa_opt.broker.core import Broker
from nooa_opt.progress import Progress
from nooa_opt.records import Candidate, Decision, Outcome, Standing
from nooa_opt.rollout.run_setup import RunSetup
from nooa_opt.search.front import hypervolume, non_dominated
from nooa_opt.search.policy import Policy
from nooa_opt.search.population import Population
from nooa_opt.search.ranking import Preferences, Ranking
from nooa_opt.search.verdict import cost_phrase
from nooa_opt.store.runs import ActiveRun

# The box for the hypervolume reaches this multiple of the seed's cost, so that it is fixed for a whole run.
BOX_COST = 4


class Scoreboard:
    def __init__(
        self,
        setup: RunSetup,
        run: ActiveRun,
        broker: Broker,
        population: Population,
        policy: Policy,
        progress: Progress,
    ) -> None:
        self._setup, self._run, self._broker = setup, run, broker
        self._population, self._policy, self._progress = population, policy, progress
        self.must_pass = [task.id for task in setup.search_tasks if task.must_pass]
        measure = "tokens" if setup.models.free else "cost_usd"
        leaning = setup.settings.goal, setup.settings.max_cost, setup.settings.max_latency
        self._wanted = Preferences(measure, setup.settings.tolerance, frozenset(self.must_pass), *leaning)
        self._ranking: Ranking | None = None
        self._ranked_at = (0, 0)
        self._decided_on: dict[str, int] = {}  # how many rollouts each candidate had at its latest decision
        self._published: list[int] = []
        self.picks: list[str] = []  # as last published
        self.frozen = False  # the run has its verdict, which `update` must leave standing

    @property
    def ranking(self) -> Ranking:
        now = len(self._population.candidates), self._population.rollout_count
        if not self._ranking or now != self._ranked_at:
            earlier = self._ranking.estimate if self._ranking else None
            self._ranking, self._ranked_at = Ranking(self._population.table, self._policy, self._wanted, earlier), now
        return self._ranking

    @property
    def leader(self) -> Candidate:
        return self._population.table.candidates[self.ranking.leader]

    def update(self) -> None:
        """Record a decision on each candidate that has new evidence or a new fate, and any change of the front."""
        ranking, population = self.ranking, self._population
        for row, candidate in enumerate(ranking.table.candidates[1:], 1):
            rollouts, before = len(population.own(candidate.id)), population.decisions.get(candidate.id)
            accepted = row in ranking.table.edits[ranking.leader]
            undecided = not (accepted or ranking.is_hopeless(row))
            changed = not before or (before.accepted, before.undecided) != (accepted, undecided)
            if rollouts and (changed or self._decided_on.setdefault(candidate.id, rollouts) != rollouts):
                self._decided_on[candidate.id] = rollouts
                population.add(decision := self._decision(row, accepted, undecided))
                if changed:
                    self._progress.decided(candidate, decision)
        if (
            state := [ranking.best, ranking.plain or 0, *ranking.front(), len(population.rejections)]
        ) != self._published and not self.frozen:
            self._published = state
            self.publish(self.outcome())

    def revise(self) -> None:
        """Bring every decision's figures up to date, as relatives' rollouts move them too."""
        self.update()
        for name, before in list(self._population.decisions.items()):
            now = self._decision(self.ranking.table.rows[name], before.accepted, before.undecided)
            if now.why != before.why:
                self._population.add(now)

    def outcome(self) -> Outcome:
        """The run as it stands, with no verdict."""
        ranking, cost = self.ranking, self._setup.models.cost
        seed, best = ranking.standing(0), ranking.standing(ranking.best)
        # The best pays for fewer edits, so it can lead one that is a hair better on both figures.
        members, saved = map(ranking.standing, ranking.front()), self._policy.saving * cost(best)
        apart = (x for x in members if x.score < best.score or not saved <= cost(x) <= cost(best))
        front = non_dominated([best, *apart], cost)
        if best not in front:  # it is the fastest, which the front's axes do not show
            front = sorted([*front, best], key=cost)
        front = [replace(x, tied_with=self._ties(x, front[place + 1 :])) for place, x in enumerate(front)]
        picks = {"best": best.id, "cheapest": next(x.id for x in front if x.score >= min(seed.score, best.score))}
        if (top := max(front, key=lambda x: x.score)).score > best.score:
            picks["top"] = top.id
        if ranking.plain:
            picks["plain"] = ranking.table.candidates[ranking.plain].id
        limit = self._setup.settings.max_cost
        if limit is not None and (affordable := [x.id for x in front if cost(x) <= limit]):
            picks["under_max_cost"] = affordable[-1]
        return Outcome(
            run=self._run.id,
            verdict="unconfirmed",
            spent_usd=self._broker.spent_usd,
            rollouts=self._population.rollout_count,
            seed=seed,
            best=next(x for x in front if x.id == best.id),
            front=tuple(front),
            cost_unit=self._setup.models.cost_unit,
            picks=picks,
            hypervolume=hypervolume(front, cost, BOX_COST * cost(seed)),
            summary="The run is not finished, so these figures are estimates.",
            findings=tuple(dict.fromkeys(x.why for x in self._population.rejections if x.finding)),
        )

    def with_best(self, outcome: Outcome, name: str) -> Outcome:
        """The outcome with another of its picks in first place."""
        best = next((x for x in outcome.front if x.id == name), self.ranking.standing(self.ranking.table.rows[name]))
        front = sorted(dict.fromkeys([*outcome.front, best]), key=self._setup.models.cost)
        tests = sorted(outcome.tests, key=lambda test: test.pick.id != name)
        return replace(outcome, best=best, front=tuple(front), tests=tuple(tests), picks=outcome.picks | {"best": name})

    def publish(self, outcome: Outcome) -> Outcome:
        """Save `outcome`, with the run's totals as they are now."""
        outcome = replace(outcome, spent_usd=self._broker.spent_usd, rollouts=self._population.rollout_count)
        before, self.picks = self._run.journal.outcome(), list(outcome.picks.values())
        if outcome.ended or not before or [x.id for x in before.front] != [x.id for x in outcome.front]:
            self._run.archive.set_front(
                outcome, {x.id: self._population.candidates[x.id].source for x in outcome.front}
            )
        self._run.journal.set_fact("outcome", outcome)
        self._progress.front(outcome)
        return outcome

    def _ties(self, member: Standing, dearer: list[Standing]) -> tuple[str, ...]:
        rows = self.ranking.table.rows
        return tuple(other.id for other in dearer if self.ranking.are_tied(rows[member.id], rows[other.id]))

    def _decision(self, row: int, accepted: bool, undecided: bool) -> Decision:
        ranking, broker = self.ranking, self._broker
        table, full_marks = ranking.table, ranking.estimate.cells.full_marks
        gain, error = (full_marks * float(figure[row]) for figure in (ranking.gain, ranking.gain_error))
        before = ranking.cost[table.parents[row]]
        ratio = float(ranking.cost[row] / before) if before else 1.0
        why = f"about {100 * gain:+z.0f} ± {100 * error:.0f} points at " + cost_phrase(ratio, "its parent's")
        spent = broker.spent_tokens if self._setup.models.free else broker.spent_usd
        return Decision(
            candidate=table.candidates[row].id,
            accepted=accepted,
            undecided=undecided,
            why=f"{why} ({self._evidence(row)})",
            gain=gain,
            spent_usd=broker.spent_usd,
            effort=max(0.0, spent - self._population.effort),
            cost_ratio=ratio,
            champion=self.leader.id,
            score=full_marks * float(ranking.estimate.score[ranking.leader]),
        )

    def _evidence(self, row: int) -> str:
        ranking = self.ranking
        own = self._population.own(ranking.table.candidates[row].id).values()
        if all(rollout.crashed for rollout in own):
            return f"crashed on all {len(own)} tasks"
        return ranking.estimate.cells.tally(row) + ("" if ranking.allowed[row] else "; broke a task that must pass")
