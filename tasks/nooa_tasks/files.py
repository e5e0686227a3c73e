"""Makes tasks of the rows in users' files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nooa_tasks.suite import Split, Suite, SuiteError, Task
from nooa_tasks.tables import READERS, Row, fold, is_blank, read_rows
from nooa_tasks.wording import listed, shown

DEFAULT_ANSWER_COLUMN = "expected"

_STAGES = {
    **dict.fromkeys(("train", "training", "trainset", "search"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset", "dev", "devset"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "heldout", "eval"), "test"),
}


def read_suite(path: Path, expected: str = DEFAULT_ANSWER_COLUMN) -> Suite:
    """The tasks of one file, or of a folder's train, val and test files, with their cells not yet converted."""
    files: Mapping[Path, str | None] = _staged_files(path) if path.is_dir() else {path: None}
    rows: list[Row] = []
    stages: list[str | None] = []
    for file, stage in files.items():
        found = read_rows(file, expected)
        rows += found
        stages += [stage] * len(found)
    return Suite(
        str(path),
        tasks_from(rows, expected, stages),
        private_paths=tuple(str(file.resolve()) for file in files),
        semicolons=any(row.semicolons for row in rows),
    )


def tasks_from(rows: Sequence[Row], expected: str, stages: Sequence[str | None]) -> list[Task]:
    """`stages` holds train, val, test or None for each row; a row's own `split` column comes first."""
    columns = {name: None for row in rows for name in row.cells}
    answer_columns = [name for name in columns if fold(name) == fold(expected)]
    split_columns = [name for name in columns if fold(name) == "split"]
    if expected != DEFAULT_ANSWER_COLUMN and not answer_columns:
        raise SuiteError(f"There is no column {expected!r} in {rows[0].place}. The columns are {listed(columns)}.")
    if split_columns or any(row.part for row in rows):
        stages = [_stage(row) or stage for row, stage in zip(rows, stages, strict=True)]
    return [
        _task(row, answer_columns, split_columns, split) for row, split in zip(rows, splits_of(stages), strict=True)
    ]


def splits_of(stages: Sequence[str | None]) -> list[Split | None]:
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


def _task(row: Row, answer_columns: list[str], split_columns: list[str], split: Split | None) -> Task:
    """Rows may spell a column in different ways, so there can be several of each."""
    inputs = row.cells.copy()
    expected = None
    for name in answer_columns:
        expected = inputs.pop(name, expected)
    for name in split_columns:
        inputs.pop(name, None)
    if "args" in inputs or "kwargs" in inputs:
        inputs = _call_spelt_out(inputs)
    return Task("", inputs, expected, split, place=row.place)


def _call_spelt_out(cells: dict[str, Any]) -> dict[str, Any]:
    """Each of `args` becomes a column #1, #2 and so on, and each of `kwargs` a column of its name."""
    inputs: dict[str, Any] = {}
    for name, cell in cells.items():
        if name == "args" and isinstance(cell, list):
            inputs |= {f"#{position}": value for position, value in enumerate(cell, 1)}
        elif name == "kwargs" and isinstance(cell, dict):
            inputs |= cell
        else:
            inputs[name] = cell
    return inputs
