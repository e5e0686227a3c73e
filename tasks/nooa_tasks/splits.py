"""Divides a suite into the tasks that the search may see and the sealed test."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b

from nooa_tasks.identity import COPY_MARK
from nooa_tasks.inputs import Recipe
from nooa_tasks.suite import Task

_as_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode


def split(tasks: Sequence[Task], holdout: float, seed: int) -> tuple[list[Task], list[Task]]:
    """The search tasks and the test tasks, each in a seeded order of which any prefix is a fair, stratified sample.

    Neither depends on the order of `tasks`, and no input is on both sides. Where the suite has a test of its own,
    search tasks that repeat one of its inputs are left out.
    """
    strata = [task.kind or _as_text(task.expected) for task in tasks]
    likenesses = list(map(_likeness, tasks))
    if marked := [index for index, task in enumerate(tasks) if task.split == "test"]:
        sealed = {likenesses[index] for index in marked}
        test = marked if holdout else []
    else:
        sealed = _draw(likenesses, strata, round(len(tasks) * holdout), seed)
        test = [index for index, likeness in enumerate(likenesses) if likeness in sealed]
    search = [index for index, likeness in enumerate(likenesses) if likeness not in sealed]
    ids = [task.id for task in tasks]

    def in_order(side: list[int]) -> list[Task]:
        return [tasks[index] for index in _spread(side, ids, strata, f"order {seed}")]

    return in_order(search), in_order(test)


def _draw(likenesses: list[str], strata: list[str], room: int, seed: int) -> set[str]:
    """The likenesses of at most `room` tasks. Tasks that are alike are drawn as one, in the least of their strata."""
    sizes = Counter(likenesses)
    delegates: Iterable[int] = range(len(likenesses))
    if len(sizes) < len(likenesses):
        least_last = sorted(delegates, key=strata.__getitem__, reverse=True)
        delegates = {likenesses[index]: index for index in least_last}.values()
    drawn = set()
    for index in _spread(delegates, likenesses, strata, f"draw {seed}"):
        if not room:
            break
        if (size := sizes[likenesses[index]]) <= room:
            drawn.add(likenesses[index])
            room -= size
    return drawn


def _likeness(task: Task) -> str:
    """The same for inputs that differ only in case and spacing."""
    texts = []
    for name in sorted(task.inputs):
        value = task.inputs[name]
        if isinstance(value, Recipe):
            return task.id.partition(COPY_MARK)[0]
        texts.append(" ".join(_as_text(value).split()))
    return unicodedata.normalize("NFC", "\0".join(texts)).casefold()


def _as_text(value: object) -> str:
    if type(value) is str:
        return value
    return _as_json(value) if isinstance(value, (dict, list)) else str(value)


def _spread(indices: Iterable[int], keys: list[str], strata: list[str], salt: str) -> list[int]:
    """The indices in a random order that follows from their keys, with each stratum's spread evenly from end to end."""
    members = defaultdict(list)
    for index in indices:
        members[strata[index]].append(index)
    positions = [0.0] * len(keys)
    placed = []
    for stratum, group in members.items():
        if len(group) > 1:
            group.sort(key=lambda index: _uniform(f"{salt} {keys[index]}"))
        offset = _uniform(f"{salt} offset {stratum}")
        for rank, index in enumerate(group):
            positions[index] = (rank + offset) / len(group)
        placed += group
    return sorted(placed, key=positions.__getitem__)


def _uniform(key: str) -> float:
    """A number from 0 to 1 that looks random, and is the same in every process."""
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) * 2.0**-64
