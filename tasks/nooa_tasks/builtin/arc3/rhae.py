"""Relative human action efficiency, the metric of ARC-AGI-3, on a scale of 0 to 1."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from nooa_tasks.suite import Score, Task

LEVEL_CAP = 1.15


def rhae(spent: Sequence[int], baselines: Sequence[int]) -> float:
    """`spent` has the actions of each completed level. Level n has weight n."""
    completed = list(enumerate(zip(spent, baselines, strict=False), 1))
    earned = sum(weight * min(LEVEL_CAP, (baseline / actions) ** 2) for weight, (actions, baseline) in completed)
    return min(earned, sum(weight for weight, _ in completed)) / sum(range(len(baselines) + 1))


def grade(task: Task, answer: Any) -> Score:
    game, baselines = task.inputs["game"], task.notes["baselines"]
    spent = [end - start for start, end in pairwise([0, *game.finished_at])]
    notes = [
        f"Level {number} took {actions} actions against a baseline of {baseline}."
        for number, (actions, baseline) in enumerate(zip(spent, baselines, strict=False), 1)
    ]
    if len(spent) < len(baselines):
        left = game.actions_used - sum(spent)
        notes.append(f"Level {len(spent) + 1} of {len(baselines)} was left unfinished after {left} actions.")
    return Score(rhae(spent, baselines), " ".join(notes))
