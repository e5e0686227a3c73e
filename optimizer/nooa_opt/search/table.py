"""Every search rollout as a cell in a table of candidates by tasks."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nooa_opt.records import Candidate, Rollout

Array = NDArray[Any]
MEASURES = ("score", "cost_usd", "tokens", "seconds", "replayed_usd", "crashed")
NOBODY = -1  # in place of a row: the seed's parent, or the ancestor of a cell that has none
_SPARE_COLUMNS = 64


class Table:
    """A row is a candidate, and comes after its parents. Tasks get a column only as the search nears them."""

    def __init__(self, tasks: Sequence[str]) -> None:
        self.candidates: list[Candidate] = []
        self.rows: dict[str, int] = {}
        self.parents: list[int] = []  # each row's first parent
        self.edits: list[frozenset[int]] = []  # each row's ancestors and itself
        self.tasks: list[str] = []
        self._columns: dict[str, int] = {}
        self._known, self._waiting = frozenset(tasks), iter(tasks)
        self._cells = np.zeros((len(MEASURES), 0, 0))
        self._marks = np.zeros((3, 0, 0), bool)

    def __getitem__(self, measure: str) -> Array:
        """One of the MEASURES for every cell. It is 0 where nothing has run."""
        return self._cells[MEASURES.index(measure), : len(self.rows), : len(self.tasks)]

    @property
    def ran(self) -> Array:
        return self._marks[0, : len(self.rows), : len(self.tasks)]

    @property
    def shown(self) -> Array:
        """The tasks that were seen in making a row from its first parent, or that its examples hold."""
        return self._marks[1, : len(self.rows), : len(self.tasks)]

    @property
    def targets(self) -> Array:
        """Those of them that were given to its operator as failures to fix."""
        return self._marks[2, : len(self.rows), : len(self.tasks)]

    @property
    def full_marks(self) -> float:
        """The score that counts as a pass. A scorer need never give 1, so once scores differ it is the highest."""
        scores = self["score"][self.ran]
        return float(scores.max()) if scores.size and scores.max() > scores.min() else 1.0

    def add_candidate(self, candidate: Candidate, held: frozenset[str] = frozenset()) -> None:
        """`held` are the tasks whose answers ship with it."""
        row, parents = len(self.rows), [self.rows[name] for name in candidate.parents]
        inherited = self.candidates[parents[0]].shown if parents else frozenset()
        self.rows[candidate.id] = row
        self.candidates.append(candidate)
        self.parents.append(parents[0] if parents else NOBODY)
        self.edits.append(frozenset({row}).union(*(self.edits[parent] for parent in parents)))
        for mark, tasks in ((1, candidate.shown - inherited | candidate.targets | held), (2, candidate.targets)):
            columns = self._columns_of(sorted(tasks & self._known))
            self._marks[mark, row, columns] = True
        self._keep_spare_columns()

    def add_rollout(self, rollout: Rollout) -> None:
        if rollout.task not in self._known:
            return
        row = self.rows[rollout.candidate]
        column = self._columns[rollout.task] if rollout.task in self._columns else self._columns_of([rollout.task])[0]
        self._cells[:, row, column] = [getattr(rollout, measure) for measure in MEASURES]
        self._marks[0, row, column] = True
        if column >= len(self.tasks) - _SPARE_COLUMNS:
            self._keep_spare_columns()

    def _keep_spare_columns(self) -> None:
        unrun = len(self.tasks) - int((self.ran | self.shown).any(axis=0).sum())
        self._columns_of(islice(self._waiting, max(0, _SPARE_COLUMNS - unrun)))

    def _columns_of(self, tasks: Iterable[str]) -> list[int]:
        wanted = list(tasks)
        for task in wanted:
            if task not in self._columns:
                self._columns[task] = len(self.tasks)
                self.tasks.append(task)
        sizes = zip((len(self.rows), len(self.tasks)), self._cells.shape[1:], strict=True)
        more = [(0, needed if needed > size else 0) for needed, size in sizes]
        if any(extra for _, extra in more):
            self._cells, self._marks = (np.pad(array, [(0, 0), *more]) for array in (self._cells, self._marks))
        return [self._columns[task] for task in wanted]
