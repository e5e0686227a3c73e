"""Divides a suite into the tasks that the search may see and the sealed test."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b

from nooa_tasks.groups import as_text, likeness, with_groups
from nooa_tasks.suite import Task


def split(tasks: Sequence[Task], holdout: float, seed: int) -> tuple[list[Task], list[Task]]:
    """The search tasks and the test tasks, each in a seeded order of which any prefix is a fair, stratified sample.

    Each has its `group` filled in. Neither side depends on the order of `tasks`, and no group is on both. Where the
    suite has a test of its own, search tasks that are related to one of its tasks are left out.
    """
    tasks = with_groups(tasks)
    ids, strata = [task.id for task in tasks], _strata(tasks)
    search, test = _sides(tasks, _units(tasks), strata, holdout, seed)

    def in_order(side: list[int]) -> list[Task]:
        return [tasks[index] for index in _spread(side, ids, strata, f"order {seed}")]

    return in_order(search), in_order(test)


def split_identity(tasks: Sequence[Task], search: Sequence[Task], holdout: float, seed: int) -> dict[str, str]:
    """What a run must record of its split, so that no searched task is in the test when it is resumed.

    That is nothing where groups moved no task, since the suite, the holdout and the seed then settle the split.
    """
    ungrouped, _ = _sides(tasks, list(map(likeness, tasks)), _strata(tasks), holdout, seed)
    searched = {task.id for task in search}
    if searched == {tasks[index].id for index in ungrouped}:
        return {}
    digest = blake2b("\n".join(sorted(searched)).encode(), digest_size=8).hexdigest()
    return {"split, which keeps related tasks on one side,": digest}


def _strata(tasks: Sequence[Task]) -> list[str]:
    return [task.kind or as_text(task.expected) for task in tasks]


def _units(tasks: Sequence[Task]) -> list[str]:
    """What each task is drawn as: the least input in its group, so that a group's name has no part in the draw."""
    inputs = list(map(likeness, tasks))
    least: dict[str, str] = {}
    for task, text in zip(tasks, inputs, strict=True):
        if task.group:
            least[task.group] = min(text, least.get(task.group, text))
    return [least.get(task.group, text) for task, text in zip(tasks, inputs, strict=True)]


def _sides(
    tasks: Sequence[Task], units: list[str], strata: list[str], holdout: float, seed: int
) -> tuple[list[int], list[int]]:
    if marked := [index for index, task in enumerate(tasks) if task.split == "test"]:
        sealed = {units[index] for index in marked}
        test = marked if holdout else []
    else:
        sealed = _draw(units, strata, round(len(tasks) * holdout), seed)
        test = [index for index, unit in enumerate(units) if unit in sealed]
    return [index for index, unit in enumerate(units) if unit not in sealed], test


def _draw(units: list[str], strata: list[str], room: int, seed: int) -> set[str]:
    """The units of at most `room` tasks. A unit is drawn whole, in the least of its tasks' strata."""
    sizes = Counter(units)
    delegates: Iterable[int] = range(len(units))
    if len(sizes) < len(units):
        least_last = sorted(delegates, key=strata.__getitem__, reverse=True)
        delegates = {units[index]: index for index in least_last}.values()
    drawn = set()
    for index in _spread(delegates, units, strata, f"draw {seed}"):
        if not room:
            break
        if (size := sizes[units[index]]) <= room:
            drawn.add(units[index])
            room -= size
    return drawn


def _spread(indices: Iterable[int], keys: list[str], strata: list[str], salt: str) -> list[int]:
    """The indices in a random order that follows from their keys, with each stratum's spread evenly from end to end."""
    members = defaultdict(list)
    for index in indices:
        members[strata[index]].append(index)
    positions = [0.0] * len(keys)
    placed = []
    for stratum, group in members.items():
        if len(group) > 1:
            group.sort(key=lambda index: _noise(f"{salt} {keys[index]}"))
        offset, size = int.from_bytes(_noise(f"{salt} offset {stratum}")) * 2.0**-64, len(group)
        for rank, index in enumerate(group):
            positions[index] = (rank + offset) / size
        placed += group
    return sorted(placed, key=positions.__getitem__)


def _noise(key: str) -> bytes:
    """64 bits that look random, and are the same in every process."""
    return blake2b(key.encode(), digest_size=8).digest()
