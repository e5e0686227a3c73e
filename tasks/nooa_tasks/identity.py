"""Names tasks and suites by their content."""

import contextlib
import hashlib
import inspect
import json
import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from nooa_tasks import limits
from nooa_tasks.inputs import Hosted, Recipe, labelled
from nooa_tasks.suite import Suite, SuiteError, Task
from nooa_tasks.values.plain import encode
from nooa_tasks.wording import listed, name_of

COPY_MARK = "~"  # in the id of a task that repeats the inputs of another

_BATCH = 256


def task_ids(tasks: Sequence[Task], inputs: Sequence[dict[str, Any]], answers: Sequence[Any]) -> list[str]:
    """A unique id for each task, given its converted inputs and answer, which are checked for size on the way.

    A task that has no id is named after its inputs, wherever its row stands.
    """
    # A recipe may be costly to digest, and a task with an id has no need of that.
    naming = (labelled(given) if task.id else given for task, given in zip(tasks, inputs, strict=True))
    ids = list(map(_id_of, tasks, _canonical_each(naming), _canonical_each(answers)))
    if len(set(ids)) == len(ids):
        return ids
    unnamed = defaultdict(list)
    for index, task in enumerate(tasks):
        if not task.id:
            unnamed[ids[index]].append(index)
    for copies in unnamed.values():
        if len(copies) > 1:
            copies.sort(key=lambda index: _canonical([tasks[index].split, answers[index]]))
            for number, index in enumerate(copies[1:], 2):
                ids[index] += f"{COPY_MARK}{number}"
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise SuiteError(f"Each task needs an id of its own, but these are repeated: {listed(repeated)}.")
    return ids


def digest_of(suite: Suite) -> str:
    """Covers the tasks, and the scorer's name and options."""
    contents = map(_content, suite.tasks)
    by_id = dict(zip((task.id for task in suite.tasks), _canonical_each(contents), strict=True))
    return _digest([_canonical(suite.scorer), *map(by_id.__getitem__, sorted(by_id))])


def scorer_code_digest(suite: Suite) -> str:
    """Covers the whole file of a scorer or metric that is the user's own."""
    scorer = suite.scorer
    parts = [scorer.func, *scorer.args, *scorer.keywords.values()] if isinstance(scorer, partial) else [scorer]
    return _digest(_canonical(_users_source(part)) for part in parts if callable(part))


def _id_of(task: Task, inputs: str, answer: str) -> str:
    try:
        encoded = inputs.encode()
        limits.check_bytes(task.where, len(encoded) + len(answer.encode()), limits.MAX_TASK_BYTES)
    except UnicodeEncodeError as error:
        raise SuiteError(
            f"{task.where} contains an invalid Unicode character, {error.object[error.start]!a}."
        ) from error
    return str(task.id or f"t{hashlib.sha256(encoded).hexdigest()[:10]}")  # "t" keeps it text in a spreadsheet


def _content(task: Task) -> tuple[Any, ...]:
    own = (task.id, _lasting(task), task.expected, task.split, task.kind, task.notes, *task.also_accepted)
    if not task.is_conversation:
        return own
    return (*own, *map(_content, task.turns), _without_addresses(task.user))


def _lasting(task: Task) -> dict[str, Any]:
    """An environment may be made from a temporary folder, so where there are notes, they stand for its arguments."""
    return labelled(task.inputs, Hosted) if task.notes else task.inputs


@lru_cache(maxsize=16)  # tasks often share one large recipe
def _recipe_digest(recipe: Recipe) -> str:
    return _digest(map(_canonical, [recipe.build, recipe.args, recipe.kwargs]))


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="backslashreplace")).hexdigest()[:16]


def _users_source(function: Any) -> str:
    module = inspect.getmodule(function)
    with contextlib.suppress(OSError, TypeError):
        if module and not module.__name__.startswith("nooa_tasks."):
            file = getattr(module, "__file__", None)  # a notebook has none
            return Path(file).read_text(errors="replace") if file else inspect.getsource(function)
    return ""


def _canonical_each(values: Iterable[Any]) -> Iterator[str]:
    """Starting the encoder costs more than a small value does, so each batch is encoded as one list and cut up."""
    divider, waiting = uuid.uuid4().hex, iter(values)
    while batch := list(islice(waiting, _BATCH)):
        divided: list[Any] = [divider] * (2 * len(batch) - 1)
        divided[::2] = batch
        try:
            texts = _ENCODER.encode(divided)[1:-1].split(f', "{divider}", ')
        except (TypeError, ValueError):
            texts = list(map(_canonical, batch))
        yield from texts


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
