"""Reads the estimate: which candidate leads, which edits are worth stacking on it, and which form the front."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nooa_opt.records import STACK, Standing
from nooa_opt.search.estimator import Estimate, estimate, mean_per_task
from nooa_opt.search.policy import Policy
from nooa_opt.search.table import Array, Table
from nooa_opt.shipped import is_examples
from nooa_opt.stats import Z95

_FREE = 0.1  # no saving counts beyond this share of the seed's cost, or calling no model would be worth any loss
_BEYOND_HOPE = 0.5  # standard errors ahead of the seed. Less may be only the prior's hope for an edit that did nothing
_APART = 1.645  # standard errors, which leave a one in twenty chance of the other order
_HOPELESS = 1.3  # standard errors behind its parent, which leaves a one in ten chance


@dataclass(frozen=True)
class Preferences:
    """What the user wants of the best candidate."""

    cost: str = "cost_usd"  # the table's measure of it
    tolerance: float = 0.0  # the share of its score that may be given up for a tenfold saving
    must_pass: Collection[str] = ()
    goal: str | None = None
    max_cost: float | None = None
    max_latency: float | None = None


class Ranking:
    """The table as it stood when this was made. Arrays have an entry for each row."""

    def __init__(self, table: Table, policy: Policy, wanted: Preferences, earlier: Estimate | None = None) -> None:
        self.table, self._policy, self.wanted = table, policy, wanted
        self.cost = mean_per_task(table, wanted.cost)
        self.estimate = estimate(table, self.cost, policy, earlier)
        self.evidence = self.estimate.cells.evidence.sum(1)
        required = np.array([task in wanted.must_pass for task in table.tasks], bool)
        self.allowed, self._ran_required = self._allowed(required), self.estimate.cells.ran[:, required].sum(1)
        edits = [sum(table.candidates[edit].operator != STACK for edit in line) for line in table.edits]
        self.merit = np.where(self.allowed, self.estimate.score - policy.edit_price * np.array(edits), -np.inf)
        self._expense = self._means[2] if wanted.goal == "latency" else self.cost  # what the user wants less of
        self.value = self.merit - self._discount() - self._charge()
        self.leader = int(self.value.argmax())

    @property
    def must_save(self) -> bool:
        """Whether the leader is over a limit, or the user wants it cheaper or faster anyway."""
        return self.wanted.goal in ("cost", "latency") or bool(self._excess[self.leader])

    def are_tied(self, row: int, other: int) -> bool:
        """Whether the evidence leaves it open which scores more."""
        return bool(
            abs(self.estimate.score[row] - self.estimate.score[other]) < _APART * self.estimate.error(other)[row]
        )

    @cached_property
    def best(self) -> int:
        """What to ship: the cheapest that has matched the surest pick task for task, or else that pick."""
        ran = self.estimate.cells.ran
        matched = [row for row, tasks in self.savers().items() if (ran[row] & ran[self.surest])[tasks].all()]
        return min(matched, key=lambda row: self._expense[row], default=self.surest)

    @cached_property
    def surest(self) -> int:
        """The leader among those with evidence of their own.

        To displace the top score by being cheaper, any but its ancestors must lead by a standard error.
        """
        top = int(np.where(self._measured, self.merit - self._discount(), -np.inf).argmax())
        doubt = self.estimate.error(against=top)
        doubt[list(self.table.edits[top])] = 0
        row = int(np.where(self._measured, self.value - doubt, -np.inf).argmax())
        return row if self.value[row] - self.value[0] > _BEYOND_HOPE * self.estimate.error(against=0)[row] else 0

    @cached_property
    def plain(self) -> int | None:
        """The best saving that ships no examples, to fall back on where `best` ships some or is the seed.

        Answers from neighbours often lose a few points, which is too few for a search to see.
        """
        saves = self._offered & ~self._ships & (self._expense < self._policy.saving * self._expense[0])
        doubt = _APART * self.estimate.error(against=0) * bool(self.best)  # the test is opened anyway
        saves &= (self.value + doubt > self.value[0]) & (self._excess <= self._excess[self.best])
        wanted = self._ships[self.best] or not self.best
        return int(np.where(saves, self.value, -np.inf).argmax()) if wanted and saves.any() else None

    def savers(self) -> dict[int, Array]:
        """Cheaper rewrites that have lost no task to the surest pick, each with the tasks on which to confirm that."""
        cells, surest, savers = self.estimate.cells, self.surest, {}
        cheaper = self._offered & (self._expense < self._policy.saving * self._expense[surest])
        cheaper &= self._excess <= self._excess[surest]
        for row in set(map(int, np.flatnonzero(cheaper))) - self.table.edits[surest]:
            if not (cells.ran[row] & cells.ran[surest] & (cells.scores[row] < cells.scores[surest])).any():
                savers[row] = np.flatnonzero(~(cells.fitted[row] | cells.fitted[surest]))[: self._policy.matching_tasks]
        return savers

    @cached_property
    def gain(self) -> Array:
        """Each edit's effect on the score."""
        gain: Array = self.estimate.score - self.estimate.score[self.table.parents[: len(self.value)]]
        return gain

    @cached_property
    def gain_error(self) -> Array:
        return self.estimate.error(against=np.array(self.table.parents[: len(self.value)]))

    def usual_gain(self) -> float:
        """What the next proposal may be expected to gain, if it closes as much of the gap as recent ones did."""
        policy, parents = self._policy, np.array(self.table.parents[: len(self.value)])
        missing = np.maximum(1 - self.estimate.score, policy.least_variance)
        rows = [row for row in np.flatnonzero(self.allowed)[1:] if self.table.candidates[row].operator != STACK]
        weights = policy.fading ** np.arange(len(rows))[::-1]
        shares = np.maximum(self.gain[rows], 0) / missing[parents[rows]]
        return float(missing[self.leader] * (weights @ shares + policy.hope) / (weights.sum() + 1))

    def is_hopeless(self, row: int) -> bool:
        """Whether it is very likely worse than its parent."""
        return bool(self.value[row] + _HOPELESS * self.gain_error[row] <= self.value[self.table.parents[row]])

    def side_lines(self) -> list[tuple[int, int]]:
        """Rows whose edits the leader lacks and would likely gain by, best first, each with the ancestor they share."""
        table, line, gains = self.table, self.table.edits[self.leader], {}
        for row in map(int, np.flatnonzero(self.allowed)):
            base = max(table.edits[row] & line)
            if base != self.leader and any(table.candidates[x].operator != STACK for x in table.edits[row] - line):
                gains[row, base] = self.value[row] - self.value[base]
        return sorted(
            (pair for pair, gain in gains.items() if gain > self._policy.stack_gain), key=lambda pair: -gains[pair]
        )

    def cheap_branches(self) -> list[list[int]]:
        """Rows that call a model for far less than their teacher, grouped by the first edit that saved it."""
        table, branches = self.table, defaultdict(list)
        cheap = self.allowed & (self.cost > 0) & (self.cost < self._policy.branch_cost * self.cost[self.teachers])
        for row in map(int, np.flatnonzero(cheap)):
            teacher = self.teachers[row]
            if savings := [x for x in table.edits[row] - table.edits[teacher] if table.candidates[x].goal == "cost"]:
                branches[min(savings), teacher].append(row)
        return list(branches.values())

    @cached_property
    def teachers(self) -> Array:
        """The leader, but for rows with no examples the best of their kind, if that scores about as much."""
        rival, score = int(np.where(self._ships, -np.inf, self.value).argmax()), self.estimate.score
        is_close = score[rival] >= score[self.leader] - self.wanted.tolerance
        return np.where(~self._ships & is_close, rival, self.leader)

    def front(self) -> list[int]:
        """From the top estimate down, each that is clearly cheaper than the one before. The best is among them."""
        rows: list[int] = []
        for row in map(int, np.argsort(-self.merit, kind="stable")):
            cheaper = not rows or self.cost[row] < self._policy.saving * self.cost[rows[-1]]
            if row == self.best or (cheaper and self._offered[row]):
                rows.append(row)
        return rows

    def standing(self, row: int) -> Standing:
        score, full_marks = float(self.estimate.score[row]), self.estimate.cells.full_marks
        low, high = (full_marks * min(1.0, max(0.0, score + z * float(self._error[row]))) for z in (-Z95, Z95))
        if (unanimous := self._unanimous(row)) is not None:
            score, low, high = unanimous, min(low, full_marks * unanimous), max(high, full_marks * unanimous)
        usd, tokens, seconds = (float(means[row]) for means in self._means)
        name = self.table.candidates[row].id
        return Standing(name, full_marks * score, (low, high), usd, tokens, seconds, int(self.evidence[row]))

    def _discount(self) -> Array:
        """The part of each score that counts for little: all of it over a limit, and gains if a saving is wanted."""
        score, (left, slope) = self.estimate.score, self._policy.over_limit
        spare = np.maximum(score - score[0], 0) * (self.wanted.goal in ("cost", "latency"))
        counted = score - (1 - self._policy.saving_leaning) * spare
        discount: Array = score - np.where(self._excess > 0, left * counted - slope * self._excess, counted)
        return discount

    def _charge(self) -> Array:
        """What each pays for being dearer than the seed, or earns by being cheaper."""
        rate = self.wanted.tolerance * (self._policy.score_leaning if self.wanted.goal == "score" else 1)
        dearness = np.log10((self._expense / (self._expense[0] or self._expense.max() or 1) + _FREE) / (1 + _FREE))
        # A saving counts only as far as the tasks get done, or failing for nothing would beat a weak seed.
        charge: Array = rate * dearness * np.where(dearness < 0, self.estimate.score, 1)
        return charge

    @cached_property
    def _excess(self) -> Array:
        """How many tenfolds each is over the user's limits."""
        excess, wanted = np.zeros(len(self.cost)), self.wanted
        if wanted.max_cost:
            excess += np.log10(np.maximum(self.cost / wanted.max_cost, 1))
        if wanted.max_latency:
            excess += np.log10(np.maximum(self._means[2] / wanted.max_latency, 1))
        return excess

    def _unanimous(self, row: int) -> float | None:
        """0 or 1, if the row got just that on a fair sample. To show 5% for one that never passed would mislead."""
        cells = self.estimate.cells
        sample = np.flatnonzero(~cells.fitted[row])[: self._policy.front_tasks[0]]
        scores = set(cells.scores[row, cells.evidence[row]])
        return float(scores.pop()) if (not row or cells.ran[row, sample].all()) and scores in ({0}, {1}) else None

    @cached_property
    def _error(self) -> Array:
        return self.estimate.error()

    @cached_property
    def _means(self) -> list[Array]:
        return [mean_per_task(self.table, measure) for measure in ("cost_usd", "tokens", "seconds")]

    @cached_property
    def _ships(self) -> Array:
        """Whether each has a file of examples that the seed lacks."""
        candidates = self.table.candidates[: len(self.cost)]
        return np.array([any(map(is_examples, x.files.keys() - candidates[0].files.keys())) for x in candidates])

    @cached_property
    def _measured(self) -> Array:
        """The seed, and those that have fair evidence and have run every task that must pass."""
        measured: Array = (self.evidence > 0) & (self._ran_required == len(self.wanted.must_pass))
        measured[0] = True
        return measured

    @cached_property
    def _offered(self) -> Array:
        """Those that may join the front. Failing everything for little is no trade-off."""
        cells = self.estimate.cells
        offered: Array = self._measured & self.allowed & ((cells.scores * cells.evidence).sum(1) > 0)
        return offered

    def _allowed(self, required: Array) -> Array:
        """Those that have run, and do no worse than the seed on any task that must pass."""
        cells = self.estimate.cells
        allowed: Array = cells.ran.any(1) & ~(cells.ran & required & (cells.scores < cells.scores[0])).any(1)
        allowed[0] = True
        return allowed
