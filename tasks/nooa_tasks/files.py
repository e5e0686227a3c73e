"""Makes tasks of the rows in users' files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from nooa_tasks.suite import Suite, SuiteError, Task
from nooa_tasks.tables import READERS, Row, fold, read_rows
from nooa_tasks.tables.rows import is_blank
from nooa_tasks.wording import listed, shown

DEFAULT_ANSWER_COLUMN = "expected"

_STAGES = {
    **dict.fromkeys(("train", "training", "trainset", "search"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset", "dev", "devset"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "heldout", "eval"), "test"),
}


def read_suite(path: Path, expected: str = DEFAULT_ANSWER_COLUMN) -> Suite:
    """The tasks of one file, or of a folder's train, val and test files, with their cells not yet converted."""
    files: dict[Path, str | None] = dict(_staged_files(path)) if path.is_dir() else {path: None}
    rows = [(row, stage) for file, stage in files.items() for row in read_rows(file, expected)]
    return Suite(
        str(path),
        tasks_from([row for row, _ in rows], expected, [stage for _, stage in rows]),
        private_paths=tuple(str(file.resolve()) for file in files),
        semicolons=any(row.semicolons for row, _ in rows),
    )


def tasks_from(rows: Sequence[Row], expected: str, stages: Sequence[str | None]) -> list[Task]:
    """`stages` holds train, val, test or None for each row; a row's own `split` column comes first."""
    answer = fold(expected)
    columns = {name: None for row in rows for name in row.cells}
    if expected != DEFAULT_ANSWER_COLUMN and answer not in map(fold, columns):
        raise SuiteError(f"There is no column {expected!r} in {rows[0].place}. The columns are {listed(columns)}.")
    stages = [_stage(row) or stage for row, stage in zip(rows, stages, strict=True)]
    return [_task(row, answer, split) for row, split in zip(rows, splits_of(stages), strict=True)]


def splits_of(stages: Sequence[str | None]) -> list[Literal["search", "test"] | None]:
    """Train and val are searched, and test is sealed. With no test, val is sealed; with neither, a split is drawn."""
    present = set(stages)
    sealed = "test" if "test" in present else "val" if "val" in present and len(present) > 1 else None
    return [None if not sealed else "test" if stage == sealed else "search" for stage in stages]


def stage_named(name: str) -> str | None:
    """The stage in a name such as `test`, `Training` or `tickets_val`."""
    found = {_STAGES[word] for word in (fold(name), *re.findall(r"[a-z]+", name.lower())) if word in _STAGES}
    return found.pop() if len(found) == 1 else None


def split_files(folder: Path) -> dict[Path, str]:
    return {file: stage for file in _data_files(folder) if (stage := stage_named(file.stem))}


def _data_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.iterdir()) if file.suffix.lower() in READERS and file.name[0] not in ".~"]


def _staged_files(folder: Path) -> dict[Path, str]:
    staged = split_files(folder)
    if not staged:
        data = _data_files(folder)
        found = f" To use one file, name it: {listed(map(str, data))}." if data else ""
        raise SuiteError(f"{folder} holds no train, val or test files, Harbor tasks or ARC-AGI-3 games.{found}")
    if len({file.stem for file in staged}) < len(staged):
        raise SuiteError(f"{folder} holds a split in two formats. Keep one of each: {listed(f.name for f in staged)}.")
    return staged


def _stage(row: Row) -> str | None:
    given = row.get("split")
    if not is_blank(given):
        if stage := _STAGES.get(fold(str(given))):
            return stage
        raise SuiteError(f"{row.place}: the split {shown(given)} is not train, val or test.")
    if row.part and not stage_named(row.part):
        advice = "Name them train, val and test, keep only one, or name the column of answers with --expected."
        raise SuiteError(f"{row.place}: the file has several tables of tasks, and {row.part!r} is one. {advice}")
    return stage_named(row.part) if row.part else None


def _task(row: Row, answer: str, split: Literal["search", "test"] | None) -> Task:
    inputs: dict[str, Any] = {}
    expected = None
    for name, cell in row.cells.items():
        folded = fold(name)
        if folded == answer:
            expected = cell
        elif name == "args" and isinstance(cell, list):
            inputs |= {f"#{position}": value for position, value in enumerate(cell, 1)}
        elif name == "kwargs" and isinstance(cell, dict):
            inputs |= cell
        elif folded != "split":
            inputs[name] = cell
    return Task("", inputs, expected, split, place=row.place)
