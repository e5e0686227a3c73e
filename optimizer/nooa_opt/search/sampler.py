"""Says which candidate should run which tasks next, and prices that against the user's limits."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from nooa_opt.records import STACK, Candidate
from nooa_opt.search.allocation import next_batch
from nooa_opt.search.limits import Outlay
from nooa_opt.search.policy import Policy
from nooa_opt.search.population import Population
from nooa_opt.search.scoreboard import Scoreboard
from nooa_opt.search.table import NOBODY
from nooa_opt.search.trials import Trials

Wanted = tuple[Candidate, list[str]]


@dataclass
class Sampler:
    population: Population
    scoreboard: Scoreboard
    trials: Trials
    policy: Policy
    busy: set[str] = field(default_factory=set)  # candidates whose next results are on their way

    def owed(self) -> Wanted | None:
        """A first look at a new candidate, or else the tasks that must pass, for the seed and the leader."""
        table, own = self.population.table, self.population.own
        for child in table.candidates:
            if not own(child.id) and child.id not in self.busy:
                targets = [task for task in table.tasks if task in child.targets][: self._targets_to_run(child)]
                if tasks := targets or self.fair_tasks(child, self.policy.batch):
                    return child, tasks
        return self._unchecked(0) or self._unchecked(self.scoreboard.ranking.leader)

    def owed_to_edits(self, proposal: Outlay) -> Wanted | None:
        """A fair trial for the leader and the latest edits, where that costs little beside another `proposal`.

        An edit on a cheap branch always gets one. It starts so far behind that no other evidence would be bought.
        """
        ranking, share = self.scoreboard.ranking, self.policy.cheap_beside_proposal * self.trials.limits.share(proposal)
        latest = list(enumerate(ranking.table.candidates))[-self.policy.contenders :]
        rows = [row for row, child in latest if child.effort and not self.population.is_broken(child)]
        fewest = {row: self.policy.front_tasks[0] for branch in ranking.cheap_branches() for row in branch}
        leader = ranking.table.candidates[ranking.leader]
        if leader.parents and leader.operator != STACK and not leader.effort:  # free edits come faster than evidence
            fewest[ranking.leader] = self.policy.front_tasks[0]
        wanted = (self._topped_up(row, fewest.get(row, 0), share) for row in (*rows, ranking.leader))
        return next(filter(None, wanted), None)

    def owed_to_front(self) -> Wanted | None:
        """Enough for the leader, the top estimate and each member to be offered to the user."""
        ranking, policy = self.scoreboard.ranking, self.policy
        rows = (ranking.leader, int(ranking.merit.argmax()), *ranking.front(), *filter(None, [ranking.plain]))
        wanted = (
            self._topped_up(row, policy.front_tasks[0], policy.front_share) or self._unchecked(row) for row in rows
        )
        return next(filter(None, wanted), None) or self._owed_to_savers() or self._owed_to_ties()

    def worth_buying(self, proposal: Outlay, markup: float) -> Wanted | None:
        """The most telling rollouts, if they should gain more than the same outlay would as part of a `proposal`.

        `markup` multiplies their price.
        """
        ranking, policy = self.scoreboard.ranking, self.policy
        judging = self.trials.price(ranking.table.candidates[ranking.leader].id).times(policy.front_tasks[0])
        rate = (
            markup * ranking.usual_gain() / max(self.trials.limits.share(proposal), self.trials.limits.share(judging))
        )

        def price(row: int, new: bool) -> float:
            return rate * self.trials.limits.share(self._outlay(row, new))

        busy = [ranking.table.rows[name] for name in self.busy]
        batch = next_batch(ranking.estimate, ranking.value, price, policy, busy)
        if not batch or batch.worth < 1:
            return None
        columns = batch.columns[: policy.batch * max(1, int(min(batch.worth, 100) / policy.batch))]
        return ranking.table.candidates[batch.row], [ranking.table.tasks[column] for column in columns]

    def fair_tasks(self, candidate: Candidate, count: int) -> list[str]:
        """The first tasks that it has neither run nor been fitted to."""
        table, cells = self.population.table, self.scoreboard.ranking.estimate.cells
        row = table.rows[candidate.id]
        return [table.tasks[column] for column in np.flatnonzero(~(cells.ran[row] | cells.fitted[row]))[:count]]

    def _targets_to_run(self, child: Candidate) -> int:
        """Fewer where the limits are tight, as they are weak evidence and must leave enough for a fair trial."""
        each = self.trials.price(child.parents[0] if child.parents else child.id).times(self.policy.dearer_edit)
        return int(np.clip(self.policy.looking_share / self.trials.limits.share(each), 1, self.policy.targets_run))

    def _owed_to_savers(self) -> Wanted | None:
        """What would show that a cheaper rewrite is as good: a match task for task, or a surer estimate of its lead."""
        ranking, table = self.scoreboard.ranking, self.population.table
        for saver, columns in sorted(ranking.savers().items(), key=lambda pair: ranking.cost[pair[0]])[:1]:
            for row in (saver, ranking.surest):
                tasks = [table.tasks[column] for column in columns if not table.ran[row, column]]
                if tasks and table.candidates[row].id not in self.busy:
                    return table.candidates[row], tasks[: 2 * self.policy.batch]
        in_doubt = ranking.cost[ranking.leader] < self.policy.saving * ranking.cost[ranking.best]
        return self._topped_up(ranking.leader, self.policy.front_tasks[1], 0) if in_doubt else None

    def _owed_to_ties(self) -> Wanted | None:
        """More for neighbours on the front, until their order is clear or they have had their share."""
        ranking = self.scoreboard.ranking
        tied = {row for pair in pairwise(ranking.front()) if ranking.are_tied(*pair) for row in pair}
        rows = sorted(tied, key=lambda row: (ranking.evidence[row], row))
        return next(filter(None, (self._topped_up(row, 0, self.policy.tie_share) for row in rows)), None)

    def _topped_up(self, row: int, fewest: int, share: float) -> Wanted | None:
        """What the row lacks of as much evidence as this share of the limits buys."""
        ranking, candidate = self.scoreboard.ranking, self.population.table.candidates[row]
        affordable = (
            share / self.trials.limits.share(self.trials.price(candidate.id)) // self.policy.batch * self.policy.batch
        )
        lacking = int(np.clip(affordable, fewest, self.policy.front_tasks[1])) - ranking.evidence[row]
        count = min(lacking, self.policy.front_tasks[0])  # and then its price is looked at again
        tasks = self.fair_tasks(candidate, count) if count > 0 and candidate.id not in self.busy else []
        return (candidate, tasks) if tasks else None

    def _unchecked(self, row: int) -> Wanted | None:
        candidate = self.population.table.candidates[row]
        tasks = [task for task in self.scoreboard.must_pass if task not in self.population.own(candidate.id)]
        return (candidate, tasks) if tasks and candidate.id not in self.busy else None

    def _outlay(self, row: int, new: bool) -> Outlay:
        """On a task that an ancestor ran, the calls that the edits left alone are replayed for nothing."""
        table, cells = self.population.table, self.scoreboard.ranking.estimate.cells
        whole, known = self.trials.price(table.candidates[row].id), cells.ran[row] & (cells.ancestor[row] != NOBODY)
        if new or not known.any():
            return whole
        cost, replayed = (table[measure][row, : len(known)][known].sum() for measure in ("cost_usd", "replayed_usd"))
        return whole._replace(usd=whole.usd * (1 - replayed / cost)) if cost else whole
