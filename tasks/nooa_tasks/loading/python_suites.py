"""Makes a suite of what a Python file or an entry point defines."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import ModuleType
from typing import Any

from nooa_tasks.loading.files import splits_of, stage_named, suite_from
from nooa_tasks.loading.user_code import files_read, import_reference, running, send_by_value
from nooa_tasks.suite import Suite, SuiteError, Task
from nooa_tasks.tables import Row
from nooa_tasks.wording import shown

WHOLE_SUITES = ("suite", "tasks", "examples")
PARTS = ("trainset", "valset", "devset", "testset")


def load_python_suite(name: str, reference: str, expected: str) -> Suite:
    with files_read() as read, running(reference):
        module, named = import_reference(reference)
        parts = {key: part() if callable(part) else part for key, part in _parts(module, named, reference).items()}
        first = next(iter(parts.values()))
        suite = first if isinstance(first, Suite) else _from_lists(name, module, parts, expected)
        tasks = list(suite.tasks)
    for task in tasks:
        _check(task, reference)
    private = (*map(str, suite.private_paths), *send_by_value(module))
    return replace(suite, tasks=tasks, private_paths=private, files_read=tuple(read.items()))


def _parts(module: ModuleType, named: Any, reference: str) -> dict[str, Any]:
    """The whole suite under the key "", or its splits by name."""
    if named is not None:
        return {"": named}
    defined = {key: value for key, value in vars(module).items() if not isinstance(value, ModuleType)}
    # A file often slices `examples` into its trainset and testset, and then those say more.
    if "suite" not in defined and (parts := {key: defined[key] for key in PARTS if key in defined}):
        return parts
    for key in WHOLE_SUITES:
        if key in defined:
            return {"": defined[key]}
    raise SuiteError(f"{reference} must define one of {', '.join(WHOLE_SUITES + PARTS)}.")


def _from_lists(name: str, module: ModuleType, parts: dict[str, Iterable[Any]], expected: str) -> Suite:
    staged = [(item, stage_named(key)) for key, items in parts.items() for item in items]
    items, stages = [item for item, _ in staged], [stage for _, stage in staged]
    scorer = getattr(module, "scorer", None)
    if items and all(hasattr(item, "with_inputs") for item in items):
        from nooa_tasks.scorers.dspy_bridge import from_examples

        return from_examples(name, items, splits_of(stages), getattr(module, "metric", None), scorer)
    if items and all(isinstance(item, Mapping) for item in items):
        rows = [Row(f"{name}, item {number}", dict(item)) for number, item in enumerate(items, 1)]
        suite = suite_from(name, rows, expected, stages)
        return replace(suite, scorer=scorer or suite.scorer)
    for item in items:
        _check(item, name)
    tasks = [replace(task, split=task.split or split) for task, split in zip(items, splits_of(stages), strict=True)]
    return Suite(name, tasks, scorer)


def _check(task: Any, reference: str) -> None:
    if not isinstance(task, Task):
        raise SuiteError(f"{reference} holds {shown(task)}. Tasks must be all Task, all dict or all dspy.Example.")
    if not isinstance(task.inputs, dict) or not all(isinstance(name, str) for name in task.inputs):
        raise SuiteError(f"{reference}, {task.where}: inputs must be a dict of arguments by name.")
    if task.user is not None and not callable(task.user):
        raise SuiteError(
            f"{reference}, {task.where}: `user` must be a SimulatedUser, or a function of (task, history)."
        )
    if task.turns:
        raise SuiteError(f"{reference}, {task.where}: list the turns as tasks that share a `conversation=`.")
    if task.split not in (None, "search", "test"):
        raise SuiteError(f"{reference}, {task.where}: the split is {task.split!r}, not 'search', 'test' or None.")
