"""What the sandbox and the readers of a project both need to know about paths. Workers import it."""

from collections.abc import Iterable
from pathlib import Path

ANSWER_PACKAGES = ("nooa_tasks", "arckit")


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return not {path, *path.parents}.isdisjoint(folders)
