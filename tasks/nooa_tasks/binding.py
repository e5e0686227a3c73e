"""Fits a suite to an agent: picks the entry method, its arguments and a scorer."""

from collections.abc import Sequence
from dataclasses import replace

from nooa_tasks.scorers import exact
from nooa_tasks.suite import Signature, Suite, SuiteError


def bind(suite: Suite, methods: Sequence[Signature], entry: str | None = None) -> tuple[Suite, Signature]:
    columns = set(suite.tasks[0].inputs)
    fitting = [method for method in methods if set(method.required) <= columns and columns & set(method.parameters)]
    chosen = [method for method in fitting if method.name == entry] if entry else fitting
    chosen = [method for method in chosen if method.method in ("solve", "run")] or chosen
    if len(chosen) != 1:
        choices = ", ".join(f"{method.name}({', '.join(method.parameters)})" for method in methods)
        raise SuiteError(f"No one method fits the columns {sorted(columns)}. Choose with --entry from: {choices}.")
    (method,) = chosen
    tasks = [
        replace(task, inputs={name: value for name, value in task.inputs.items() if name in method.parameters})
        for task in suite.tasks
    ]
    return replace(suite, tasks=tasks, scorer=suite.scorer or exact), method
