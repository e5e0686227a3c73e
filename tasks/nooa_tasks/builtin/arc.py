"""ARC-AGI-1 grid puzzles: search on its training set, test on its evaluation set.

By François Chollet (2019), Apache-2.0. The data comes with arckit.
"""

import importlib.resources
import json
from typing import Any

from nooa_tasks.suite import Score, Suite, Task
from nooa_tasks.wording import clipped

ATTEMPTS = 2
CELLS_NAMED = 12


def load() -> Suite:
    return from_arckit("arc", "arcagi")


def from_arckit(name: str, version: str) -> Suite:
    from arckit.data import get_data_json

    data = get_data_json(version)
    tasks = [
        Task(
            key,
            {"train": puzzle["train"], "test": [pair["input"] for pair in puzzle["test"]]},
            [pair["output"] for pair in puzzle["test"]],
            "search" if part == "train" else "test",
        )
        for part in ("train", "eval")
        for key, puzzle in data[part].items()
    ]
    answers = str(importlib.resources.files("arckit"))
    return Suite(name, _unshared(tasks), grade, needs_strong_model=True, private_paths=(answers,))


def _unshared(tasks: list[Task]) -> list[Task]:
    """Without the search tasks that show a test task's solution, under whatever name or order of pairs."""

    def solutions(task: Task) -> set[str]:
        return {json.dumps(pair) for pair in zip(task.inputs["test"], task.expected, strict=True)}

    def pairs(task: Task) -> set[str]:
        return solutions(task) | {json.dumps([pair["input"], pair["output"]]) for pair in task.inputs["train"]}

    sealed = {pair for task in tasks if task.split == "test" for pair in solutions(task)}
    return [task for task in tasks if task.split == "test" or sealed.isdisjoint(pairs(task))]


def grade(task: Task, answer: Any) -> Score:
    """The share of test grids that one of their first two attempts matches exactly."""
    if not isinstance(answer, list) or len(answer) != len(task.expected):
        return Score(0.0, f"Expected a list with one list of attempts for each of {len(task.expected)} test grids.")
    solved, notes = 0, []
    for number, (wanted, given) in enumerate(zip(task.expected, answer, strict=True)):
        attempts = given[:ATTEMPTS] if isinstance(given, list) else []
        solved += wanted in attempts
        faults = "; ".join(f"attempt {n} {_fault(wanted, grid)}" for n, grid in enumerate(attempts, 1))
        notes.append(f"Test grid {number}: {'solved' if wanted in attempts else faults or 'no attempt'}.")
    return Score(solved / len(task.expected), " ".join(notes))


def _fault(wanted: list[list[int]], grid: Any) -> str:
    if not (isinstance(grid, list) and grid and all(isinstance(r, list) and len(r) == len(grid[0]) for r in grid)):
        return "is not a rectangular list of rows"
    if (len(grid), len(grid[0])) != (len(wanted), len(wanted[0])):
        return f"has shape {len(grid)}x{len(grid[0])}, expected {len(wanted)}x{len(wanted[0])}"
    wrong = [
        f"({y},{x}) is {clipped(repr(grid[y][x]), 20)}, expected {colour}"
        for y, row in enumerate(wanted)
        for x, colour in enumerate(row)
        if grid[y][x] != colour
    ]
    more = ", ..." if len(wrong) > CELLS_NAMED else ""
    return f"has {len(wrong)} wrong cells (row,column): {', '.join(wrong[:CELLS_NAMED])}{more}"
