"""How large a suite may be. Anything past these is refused before it is read, or as soon as it is seen."""

from collections.abc import Iterable
from typing import Any

from nooa_tasks.suite import SuiteError

MAX_FILE_BYTES = 256 << 20  # for compressed formats, once unpacked
MAX_TASKS = 1_000_000
MAX_TASK_BYTES = 8 << 20
MAX_DEPTH = 50


def check_bytes(place: object, size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise SuiteError(f"{place} holds {size / 2**20:,.1f} MB of data, and the limit is {limit >> 20} MB.")


def check_count(place: object, count: int) -> None:
    if count > MAX_TASKS:
        raise SuiteError(f"{place} has more than {MAX_TASKS:,} rows, which is the limit. Use a sample of them.")


def too_deep(place: object) -> SuiteError:
    return SuiteError(f"{place} nests lists or objects more than {MAX_DEPTH} deep, which is the limit.")


def check_depth(place: object, values: Iterable[Any]) -> None:
    for _ in range(MAX_DEPTH + 1):
        nested = [value for value in values if isinstance(value, (list, dict))]
        if not nested:
            return
        values = [item for value in nested for item in (value.values() if isinstance(value, dict) else value)]
    raise too_deep(place)
