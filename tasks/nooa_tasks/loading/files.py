"""Makes tasks of the rows in users' files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nooa_tasks.loading import conversations, exports
from nooa_tasks.loading.chats import turns_in
from nooa_tasks.loading.headers import header_hint
from nooa_tasks.suite import Split, Suite, SuiteError, Task
from nooa_tasks.tables import READERS, Row, fold, is_blank, read_rows
from nooa_tasks.tables.nested import cell_at, opened
from nooa_tasks.tables.rows import EXCEL_ENCODING
from nooa_tasks.values.cells import Column
from nooa_tasks.wording import listed, shown

DEFAULT_ANSWER_COLUMN = "expected"

_YES_OR_NO = Column({"type": "boolean"}, ())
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
    suite = suite_from(str(path), rows, expected, stages)
    guessed = any(row.encoding == EXCEL_ENCODING for row in rows)
    remark = f"{path} is not UTF-8, and is read as Windows-1252. If it is not Western European, save it as UTF-8."
    return replace(
        suite,
        private_paths=tuple(str(file.resolve()) for file in files),
        semicolons=any(row.semicolons for row in rows),
        remarks=(*suite.remarks, *[remark] * guessed),
    )


def suite_from(name: str, rows: Sequence[Row], expected: str, stages: Sequence[str | None]) -> Suite:
    """`stages` holds train, val, test or None for each row; a row's own `split` column comes first."""
    columns = {column: None for row in rows for column in row.cells}
    asserted = fold(expected) == DEFAULT_ANSWER_COLUMN and "expected" not in columns and exports.has_assertions(columns)
    answer_columns = [column for column in columns if fold(column) == fold(expected) and not asserted]
    if fold(expected) == "messages" and any(turns_in(row.get("messages")) for row in rows):
        answer_columns, expected = [], DEFAULT_ANSWER_COLUMN  # the answer is the chat's last turn
    split_columns = [column for column in columns if fold(column) == "split"]
    if split_columns or any(row.part for row in rows):
        stages = [_stage(row) or stage for row, stage in zip(rows, stages, strict=True)]
    has_metadata = any(fold(column).startswith("metadata") for column in columns)
    if has_metadata and not any(stages):
        stages = _nested_stages(rows)
    id_column = conversations.id_column(columns)
    has_turns = has_metadata or fold(id_column) in map(fold, columns)
    names = [conversations.conversation_of(row, id_column) for row in rows] if has_turns else []
    splits = splits_of(conversations.shared_stages(names, stages) if any(names) else stages)
    tasks = [_task(row, answer_columns, split_columns, split) for row, split in zip(rows, splits, strict=True)]
    if has_metadata or "mustpass" in map(fold, columns):
        tasks = list(map(_marked_must_pass, tasks))
    suite = conversations.in_turn_order(Suite(name, tasks), rows, names) if any(names) else Suite(name, tasks)
    if asserted:
        return exports.with_assertions(suite)
    if answer_columns:
        return suite
    if expected == DEFAULT_ANSWER_COLUMN:
        return exports.with_answers(suite, columns)
    return replace(suite, tasks=_with_nested_answers(suite.tasks, expected))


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
        raise SuiteError(
            f"{folder} has the same split in two formats. Keep only one: {listed(f.name for f in staged)}."
        )
    return staged


def _stage(row: Row) -> str | None:
    given = row.get("split")
    if isinstance(given, list):
        return _stage_among(given)
    if not is_blank(given):
        if stage := _STAGES.get(fold(str(given))):
            return stage
        raise SuiteError(f"{row.place}: the split {shown(given)} is not train, val or test.")
    if row.part and not stage_named(row.part):
        advice = "Name them train, val and test, keep only one, or name the column of answers with --expected."
        raise SuiteError(f"{row.place}: the file has several tables of tasks, and {row.part!r} is one. {advice}")
    return stage_named(row.part) if row.part else None


def _nested_stages(rows: Sequence[Row]) -> list[str | None]:
    """One split for every row, or a name such as LangSmith's `base`, says where the rows came from and divides none."""
    cells = (cell_at(row.cells, "metadata.split") or cell_at(row.cells, "dataset_split") for row in rows)
    stages = [_stage_among(opened(cell)) for cell in cells]
    return stages if len(set(stages)) > 1 else [None] * len(rows)


def _stage_among(names: Any) -> str | None:
    """A row that is in the test and in another split too is in the test."""
    found = {_STAGES.get(fold(str(name))) for name in (names if isinstance(names, list) else [names])}
    return next((stage for stage in ("test", "val", "train") if stage in found), None)


def _marked_must_pass(task: Task) -> Task:
    cell = cell_at(task.inputs, "must_pass")
    if is_blank(cell):
        return task
    try:
        return replace(task, must_pass=cell in ("x", "X") or _YES_OR_NO.convert(cell))
    except ValueError as error:
        raise SuiteError(f"{task.where}: must_pass is {shown(cell)}, which {error}.") from error


def _with_nested_answers(tasks: Sequence[Task], path: str) -> list[Task]:
    """The column that holds the answers is the scorer's alone."""
    answers = [cell_at(task.inputs, path) for task in tasks]
    if all(answer is None for answer in answers):
        columns = listed({name: None for task in tasks for name in task.inputs})
        missing = f"There is no column {path!r} in {tasks[0].place}. The columns are {columns}. {header_hint(tasks)}"
        raise SuiteError(missing.strip())
    holder = fold(path.partition(".")[0]) if "." in path else "metadata"
    answered = []
    for task, answer in zip(tasks, answers, strict=True):
        notes = {name: cell for name, cell in task.inputs.items() if fold(name).startswith(holder)}
        inputs = {name: cell for name, cell in task.inputs.items() if name not in notes}
        answered.append(replace(task, inputs=inputs, expected=answer, notes=notes))
    return answered


def _task(row: Row, answer_columns: list[str], split_columns: list[str], split: Split | None) -> Task:
    """Rows may spell a column in different ways, so there can be several of each."""
    inputs = row.cells.copy()
    expected = None
    for name in answer_columns:
        expected = exports.answer_in(name, inputs.pop(name)) if name in inputs else expected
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
