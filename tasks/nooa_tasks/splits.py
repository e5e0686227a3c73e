"""Divides a suite into the tasks that the search may see and the sealed test."""

import hashlib
import json
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

from nooa_tasks.identity import COPY_MARK
from nooa_tasks.suite import Task

_as_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode


def split(tasks: Sequence[Task], holdout: float, seed: int) -> tuple[list[Task], list[Task]]:
    """The search tasks and the test tasks, each in a seeded order of which any prefix is a fair, stratified sample.

    Neither depends on the order of `tasks`, and no input is on both sides. Where the suite has a test of its own,
    search tasks that repeat one of its inputs are left out.
    """
    strata = {task.id: task.kind or _as_text(task.expected) for task in tasks}
    alike: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        alike[_likeness(task)].append(task)
    if any(task.split == "test" for task in tasks):
        test = [task for task in tasks if task.split == "test"] if holdout else []
        search = [task for group in alike.values() if all(x.split != "test" for x in group) for task in group]
    else:
        search, test = _draw(alike, strata, round(len(tasks) * holdout), seed)

    def in_order(side: list[Task]) -> list[Task]:
        by_id = {task.id: task for task in side}
        return [by_id[name] for name in _spread({name: strata[name] for name in by_id}, f"order {seed}")]

    return in_order(search), in_order(test)


def _draw(alike: dict[str, list[Task]], strata: dict[str, str], size: int, seed: int) -> tuple[list[Task], list[Task]]:
    search: list[Task] = []
    test: list[Task] = []
    for key in _spread({key: min(strata[task.id] for task in group) for key, group in alike.items()}, f"draw {seed}"):
        (test if len(test) + len(alike[key]) <= size else search).extend(alike[key])
    return search, test


def _likeness(task: Task) -> str:
    """The same for inputs that differ only in case and spacing."""
    if not task.plain:
        return task.id.partition(COPY_MARK)[0]
    values = [" ".join(_as_text(value).split()) for _, value in sorted(task.inputs.items())]
    return unicodedata.normalize("NFC", "\0".join(values)).casefold()


def _as_text(value: object) -> str:
    return _as_json(value) if isinstance(value, dict | list) else str(value)


def _spread(strata: dict[str, str], salt: str) -> list[str]:
    """The keys in a random order, with each stratum's spread evenly from end to end."""
    members = defaultdict(list)
    for key in sorted(strata, key=lambda key: _uniform(salt, key)):
        members[strata[key]].append(key)
    placed = []
    for stratum, keys in members.items():
        offset = _uniform(f"{salt} offset", stratum)
        placed += [((rank + offset) / len(keys), key) for rank, key in enumerate(keys)]
    return [key for _, key in sorted(placed, key=itemgetter(0))]


def _uniform(salt: str, key: str) -> float:
    return int.from_bytes(hashlib.blake2b(f"{salt} {key}".encode(), digest_size=8).digest()) / 2**64
