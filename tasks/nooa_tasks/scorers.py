"""The built-in scorers."""

from typing import Any

from nooa_tasks.suite import Score, Task


def exact(task: Task, answer: Any) -> Score:
    if answer == task.expected:
        return Score(1.0, "Correct.")
    return Score(0.0, f"Expected {task.expected!r}, got {answer!r}.")
