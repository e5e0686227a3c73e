"""Every candidate's score on every task that it ran, for the grid and the lists of tasks."""

from collections import defaultdict
from typing import Any

from nooa_opt.records import SEED
from nooa_opt.report import words
from nooa_opt.report.evidence import by_task
from nooa_opt.report.review import Review


class ScoreTable:
    """The columns are the search tasks, from the most often solved to the least, and then the held-out ones."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self.rows = {name: by_task(review.rollouts(name)) for name in review.lineage}
        met = defaultdict(list)
        for row in self.rows.values():
            for task, rollout in row.items():
                met[task].append(rollout)
        order = {task: (all_[0].test, -sum(x.score for x in all_) / len(all_), task) for task, all_ in met.items()}
        self._first = [met[task][0] for task in sorted(met, key=order.__getitem__)]
        self.columns = {rollout.task: column for column, rollout in enumerate(self._first)}

    def failing(self, candidate: str) -> int:
        return sum(rollout.score < 1 for rollout in self.rows[candidate].values())

    def broken(self, candidate: str) -> int:
        """How many tasks it does worse on than the seed."""
        seed = self.rows[SEED]
        return sum(task in seed and one.score < seed[task].score for task, one in self.rows[candidate].items())

    def as_data(self) -> dict[str, Any]:
        gist, columns = self._review.gist, self.columns
        return {
            "tasks": [{"id": words.printable(x.task), "gist": gist(x.candidate, x.task)} for x in self._first],
            "searchTasks": sum(not rollout.test for rollout in self._first),
            "scores": {name: {columns[task]: x.score for task, x in row.items()} for name, row in self.rows.items()},
        }
