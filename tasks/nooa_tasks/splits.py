"""Divides a suite into the tasks that the search may see and the sealed test."""

import random
from collections.abc import Sequence

from nooa_tasks.suite import Task


def split(tasks: Sequence[Task], holdout: float, seed: int) -> tuple[list[Task], list[Task]]:
    """The search tasks and the test tasks, each in a seeded order of which any prefix is a fair sample."""
    shuffled = random.Random(seed).sample(tasks, len(tasks))
    if any(task.split for task in tasks):
        return [t for t in shuffled if t.split != "test"], [t for t in shuffled if t.split == "test" and holdout]
    sealed = round(len(tasks) * holdout)
    return shuffled[sealed:], shuffled[:sealed]
