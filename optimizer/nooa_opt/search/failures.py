"""Chooses the failures that an operator is shown, and runs the parent to find them where too few are known."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from statistics import fmean, linear_regression

import numpy as np

from nooa_opt.records import Candidate, Rollout
from nooa_opt.search.limits import Outlay
from nooa_opt.search.policy import Policy
from nooa_opt.search.population import Population
from nooa_opt.search.ranking import Ranking
from nooa_opt.search.scoreboard import Scoreboard
from nooa_opt.search.table import NOBODY, Table
from nooa_opt.search.trials import Trials
from nooa_tasks import Task


def open_tasks(tasks: Sequence[Task], policy: Policy) -> dict[str, Task]:
    """Those that operators may see. Groups are hidden whole, and counted within each kind, as kinds may take turns."""
    counts: dict[str, int] = {}
    hidden: dict[str, bool] = {}
    room = policy.most_hidden
    for task in tasks:
        if (group := task.group or task.id) not in hidden:
            kind = task.kind or repr(task.expected)
            counts[kind] = counts.get(kind, len(counts)) + 1
            hidden[group] = counts[kind] % policy.hidden_every == 0 and room > 0
            room -= hidden[group]
    return {task.id: task for task in tasks if task.must_pass or not hidden[task.group or task.id]}


def failures_to_show(ranking: Ranking, policy: Policy) -> int:
    """Many if the reflector works on several at a time, or if its bills show that they cost little. Otherwise one."""
    fewest, most = policy.several_failures
    several = max(fewest, most * _further_fixes(ranking, policy) / policy.fixes_for_most)
    useful = several if _works_on_several(ranking.table, policy) else 1
    cheap, bills = 0.0, [(len(child.targets), child.effort) for child in ranking.table.candidates if child.targets]
    if len({shown for shown, _ in bills}) > 1:
        each, base = linear_regression(*zip(*bills, strict=True))
        cheap = policy.cheap_beside_proposal * base / each if each > 0 else most
    return int(np.clip(round(max(useful, cheap)), 1, most))


def _works_on_several(table: Table, policy: Policy) -> bool:
    """Whether its first edits are more than a line or two when it is shown several failures.

    Their size tells that within a few tries. Their fixes do not, as one change or mere luck may fix several. Later
    edits say less, as there is less left to mend.
    """
    (large, least), candidates = policy.edit_lines, table.candidates
    aimed = [row for row, child in enumerate(candidates) if len(child.targets) > policy.trim_up_to][
        : policy.first_edits
    ]
    lines = (min(large, _lines_changed(candidates[table.parents[row]], candidates[row])) for row in aimed)
    return fmean([large, *lines]) > least


def _lines_changed(parent: Candidate, child: Candidate) -> int:
    before = parent.tree
    changed = ((before.get(path, ""), text) for path, text in child.tree.items() if before.get(path) != text)
    return sum(len(set(old.splitlines()) ^ set(new.splitlines())) for old, new in changed)


def _further_fixes(ranking: Ranking, policy: Policy) -> float:
    """The share of the failures shown, after the first, that recent edits fixed.

    Fixes by luck count too: where they are common, a single fix says little about an edit.
    """
    (tried, fixed), (guess, worth) = ranking.estimate.cells.on_targets, policy.further_fixes
    rows = np.flatnonzero(tried)
    weights = policy.slow_fading ** np.arange(len(rows))[::-1] * (tried[rows] > 1)
    fixes = weights @ (fixed[rows] - policy.first_fix)
    return float((fixes + guess * worth) / (weights @ (tried[rows] - 1) + worth))


class Failures:
    def __init__(
        self,
        tasks: dict[str, Task],
        population: Population,
        scoreboard: Scoreboard,
        trials: Trials,
        policy: Policy,
        random: Random,
    ) -> None:
        self._open, self._population, self._scoreboard = tasks, population, scoreboard
        self._trials, self._policy, self._random = trials, policy, random
        self.times_shown = Counter(task for child in population.candidates.values() for task in child.targets)
        self.findings: Counter[str] = Counter()  # how often each task was shown, and the reflector saw no edit to make

    def known(self, parent: Candidate) -> list[Rollout]:
        """All of the parent's own failures, hidden ones too."""
        full_marks = self._population.table.full_marks
        return [rollout for rollout in self._population.own(parent.id).values() if rollout.score < full_marks]

    async def find(self, parent: Candidate, count: int, proposal: Outlay) -> list[Rollout]:
        """Up to `count` of the parent's failures on open tasks, those shown least often first.

        How far it looks depends on what rollouts cost beside the `proposal`, if that has a price yet.
        """
        policy, own = self._policy, self._population.own(parent.id)
        limits, each = self._trials.limits, self._trials.price(parent.id)
        count = int(max(1, min(count, limits.allows(each)[0] * policy.looking_share)))
        reach = policy.looking_beside_proposal * limits.share(proposal) / limits.share(each) or 2 * count
        most = int(min(len(own) + policy.batch + reach, policy.flawless_after))
        while len(own) < most:
            lacking = count - sum(self.times_shown[x.task] < policy.times_shown for x in self.showable(parent))
            if lacking <= 0 or not (tasks := self._likely_failures(parent)[: max(lacking, 2)]):
                break
            await self._trials.measure(parent, tasks[: most - len(own)])
        failures = self.showable(parent)
        self._random.shuffle(failures)
        return sorted(failures, key=lambda x: (self.times_shown[x.task], not self._open[x.task].must_pass))[:count]

    def showable(self, parent: Candidate) -> list[Rollout]:
        return [x for x in self.in_the_open(parent) if self.findings[x.task] < self._policy.most_findings]

    def in_the_open(self, parent: Candidate) -> list[Rollout]:
        return [rollout for rollout in self.known(parent) if rollout.task in self._open]

    def _likely_failures(self, parent: Candidate) -> list[str]:
        """The open tasks that it has not run, by its chance of failing them, divided by 1 + the times shown."""
        table, estimate = self._population.table, self._scoreboard.ranking.estimate
        row, cells = table.rows[parent.id], estimate.cells
        usable = self._open.keys() - self._population.held(parent.files)
        columns = [x for x in np.flatnonzero(~cells.ran[row]) if table.tasks[x] in usable]
        expected, _ = estimate.model.predict(
            np.full(len(columns), row), cells.ancestor[row, columns], cells.before[row, columns]
        )
        chances = {table.tasks[column]: 1 - score for column, score in zip(columns, expected.round(9), strict=True)}
        # Only an ancestor's result may steer the choice: the estimator allows for those, but not for a sibling's.
        failed = {table.tasks[x] for x in columns if cells.ancestor[row, x] != NOBODY and cells.before[row, x] < 1}
        return sorted(chances, key=lambda task: -chances[task] / (1 + self.times_shown[task] * (task in failed)))
