"""Names tasks and suites by their content."""

import contextlib
import hashlib
import inspect
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from nooa_tasks import limits
from nooa_tasks.inputs import Hosted, Recipe
from nooa_tasks.plain import encode
from nooa_tasks.suite import Suite, SuiteError, Task
from nooa_tasks.wording import listed, name_of

COPY_MARK = "~"  # in the id of a task that repeats the inputs of another


def identified(tasks: Sequence[Task]) -> list[Task]:
    """The tasks with unique ids. One that has none is named after its inputs, wherever its row stands."""
    unnamed = defaultdict(list)
    for index, task in enumerate(tasks):
        inputs = _checked(task)
        if not task.id:
            unnamed[f"t{hashlib.sha256(inputs).hexdigest()[:10]}"].append(index)  # "t" keeps it text in a spreadsheet
    ids = [str(task.id) for task in tasks]
    for name, indices in unnamed.items():
        if len(indices) > 1:
            indices.sort(key=lambda index: _canonical([tasks[index].split, tasks[index].expected]))
        for copy, index in enumerate(indices, 1):
            ids[index] = name if copy == 1 else f"{name}{COPY_MARK}{copy}"
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise SuiteError(f"Each task needs an id of its own, but these are repeated: {listed(repeated)}.")
    return [Task(x, t.inputs, t.expected, t.split, t.kind, t.notes, t.place) for x, t in zip(ids, tasks, strict=True)]


def digest_of(suite: Suite) -> str:
    """Covers the tasks, and the scorer's name and options."""
    tasks = sorted(suite.tasks, key=lambda task: task.id)
    return _digest([suite.scorer, *((t.id, _lasting(t), t.expected, t.split, t.kind, t.notes) for t in tasks)])


def scorer_code_digest(suite: Suite) -> str:
    """Covers the whole file of a scorer or metric that is the user's own."""
    scorer = suite.scorer
    parts = [scorer.func, *scorer.args, *scorer.keywords.values()] if isinstance(scorer, partial) else [scorer]
    return _digest([_users_source(part) for part in parts if callable(part)])


def _lasting(task: Task) -> dict[str, Any]:
    """An environment may be made from a temporary folder, so where there are notes, they stand for its arguments."""
    if not task.notes:
        return task.inputs
    return {name: repr(x) if isinstance(x, Hosted) else x for name, x in task.inputs.items()}


@lru_cache(maxsize=16)  # tasks often share one large recipe
def _recipe_digest(recipe: Recipe) -> str:
    return _digest([recipe.build, recipe.args, recipe.kwargs])


def _digest(values: Iterable[Any]) -> str:
    return hashlib.sha256("\n".join(map(_canonical, values)).encode(errors="backslashreplace")).hexdigest()[:16]


def _users_source(function: Any) -> str:
    module = inspect.getmodule(function)
    with contextlib.suppress(OSError, TypeError):
        if module and not module.__name__.startswith("nooa_tasks."):
            return Path(inspect.getfile(module)).read_text(errors="replace")
    return ""


def _checked(task: Task) -> bytes:
    plain = task.plain
    try:
        inputs = _canonical(task.inputs if plain else task.shown_inputs).encode()
        size = len(inputs) + len(_canonical(task.expected).encode())
    except UnicodeEncodeError as error:
        raise SuiteError(f"{task.where} holds half of a character, {error.object[error.start]!a}.") from error
    limits.check_bytes(task.where, size, limits.MAX_TASK_BYTES)
    return inputs if plain or task.id else _canonical(task.inputs).encode()


def _canonical(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except (TypeError, ValueError):  # keys that JSON cannot hold or sort, or a cycle, among a scorer's notes
        return _without_addresses(value)


def _described(value: Any) -> Any:
    """A stand-in for a value that JSON cannot hold, which is the same in every process."""
    if isinstance(value, Recipe):
        return _recipe_digest(value)
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if callable(value):
        return name_of(value)
    with contextlib.suppress(ValueError):
        return encode(value)
    return _without_addresses(value)


def _without_addresses(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))


_ENCODER = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=_described)
