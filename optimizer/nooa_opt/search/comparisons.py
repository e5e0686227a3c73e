"""Compares each cell of the table with the nearest ancestor that ran the same task, and counts what changed."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from nooa_opt.plurals import counted
from nooa_opt.search.table import NOBODY, Array, Table


class Counts(NamedTuple):
    """Each entry says: of the `trials` where `ancestor` scored `before` (0 or 1), `candidate` got `passes`.

    A partial score is that share of a pass and the rest of a failure, so 0.5 to 0.75 fixes half of half a failure.
    """

    candidate: Array
    ancestor: Array
    before: Array
    trials: Array
    passes: Array


class Comparisons:
    """Scores here are shares of full marks, so their scale does not matter."""

    def __init__(self, table: Table) -> None:
        self.full_marks = table.full_marks
        self.ran, self.targets = table.ran.copy(), table.targets.copy()
        self.scores = (table["score"] / self.full_marks).round(9)
        self.ancestor = np.full(self.ran.shape, NOBODY)
        self.fitted = table.shown.copy()  # an edit since that ancestor saw the task, so the cell is no fair evidence
        for row, parent in enumerate(table.parents[1:], 1):
            self.ancestor[row] = np.where(self.ran[parent], parent, self.ancestor[parent])
            self.fitted[row] |= self.fitted[parent] & ~self.ran[parent]
        self.before = np.take_along_axis(self.scores, self.ancestor, 0) * (self.ancestor != NOBODY)
        self.evidence = self.ran & ~self.fitted

    @cached_property
    def counts(self) -> Counts:
        """The fair evidence. A task that no ancestor ran counts as a failure of NOBODY's."""
        rows, before, after = np.nonzero(self.evidence)[0], self.before[self.evidence], self.scores[self.evidence]
        width = len(self.ran) + 1
        pairs, pair = np.unique(rows * width + self.ancestor[self.evidence] + 1, return_inverse=True)

        def by_pair(on_failures: Array, on_passes: Array) -> Array:
            return np.concatenate([np.bincount(pair, part, len(pairs)) for part in (on_failures, on_passes)])

        trials, passes = by_pair(1 - before, before), by_pair(np.maximum(after - before, 0), np.minimum(before, after))
        keys = np.tile(pairs // width, 2), np.tile(pairs % width - 1, 2), np.repeat([0.0, 1.0], len(pairs))
        return Counts(*(column[trials > 0] for column in (*keys, trials, passes)))

    @cached_property
    def on_targets(self) -> tuple[Array, Array]:
        """For each row, how many of the failures that it was shown it has run, and how many it fixed."""
        tried = self.ran & self.targets
        return ((1 - self.before) * tried).sum(1), (np.maximum(self.scores - self.before, 0) * tried).sum(1)

    def tally(self, row: int) -> str:
        """A row's evidence, in words."""
        changes, new = self.scores[row] - self.before[row], self.ancestor[row] == NOBODY
        aimed, known, new = self.ran[row] & self.targets[row], self.evidence[row] & ~new, self.evidence[row] & new
        fixed, better, worse = (changes[aimed] > 0).sum(), (changes[known] > 0).sum(), (changes[known] < 0).sum()
        mean = self.scores[row][new].sum() / max(1, new.sum()) * self.full_marks
        parts = [
            (aimed, f"better on {fixed} of the {counted(aimed.sum(), 'failure')} that it was written for"),
            (known, f"better on {better} and worse on {worse} of {counted(known.sum(), 'other task')}"),
            (new, f"{mean:.0%} on {counted(new.sum(), 'task')} that its parent has not run"),
        ]
        return "; ".join(words for tasks, words in parts if tasks.any())
