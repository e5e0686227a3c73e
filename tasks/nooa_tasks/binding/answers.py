"""Makes each task's expected answer of its cells, by the entry method's return type."""

from collections.abc import Collection
from typing import Any

from nooa_tasks.loading.chats import text_of
from nooa_tasks.loading.headers import header_hint
from nooa_tasks.suite import Signature, Suite, SuiteError, Task
from nooa_tasks.tables import fold, is_blank
from nooa_tasks.values import schemas
from nooa_tasks.values.cells import Column, misfit
from nooa_tasks.values.plain import as_plain
from nooa_tasks.values.schemas import Schema
from nooa_tasks.values.worked import are_worked, result_of
from nooa_tasks.wording import listed


def answers_of(suite: Suite, method: Signature, unused: Collection[str], comparison: str | None) -> list[list[Any]]:
    """The answers that each task accepts, of which the first is the expected one.

    `unused` names the columns that no parameter takes, and `comparison` the scorer that the user chose, if any.
    """
    returns = schemas.inlined(method.returns)
    kinds = schemas.kinds(returns) - {"null"}
    given = _answer_cells(suite, returns, unused)
    own_scorer = suite.scorer and not comparison
    if not own_scorer:
        _require_answers(suite, given)
    accepted = [[cell] for cell in given] if own_scorer else _accepted(given, kinds)
    if not own_scorer and (comparison == "number" or kinds <= {"integer", "number"}) and are_worked(given):
        accepted = [[cell if (result := result_of(str(cell))) is None else result] for cell in given]
    cells = [cell for row in accepted for cell in row]
    number_as_text = comparison == "number" and schemas.kinds(returns) <= {"string", "any"}
    column = Column({"type": "number"} if number_as_text else returns, cells, semicolons=suite.semicolons, partial=True)
    # A scorer of the user's own may want something other than an answer, such as a pattern or a reference.
    if own_scorer and not (suite.tasks[0].place and any(not is_blank(cell) and column.fits(cell) for cell in cells)):
        turns = zip(suite.tasks, accepted, strict=True)
        return [[None] if task.conversation and is_blank(row[0]) else row for task, row in turns]

    def converted(task: Task, cell: Any) -> Any:
        if task.conversation and isinstance(cell, dict) and cell and all(map(is_blank, cell.values())):
            return None
        if is_blank(cell):
            if own_scorer or task.conversation:
                return None
            if task.place and not schemas.may_be_empty(returns):
                raise SuiteError(f"{task.where} has no expected answer. Fill it in, or remove the row.")
        try:
            return str(column.convert(cell)) if number_as_text else column.convert(cell)
        except ValueError as error:
            raise misfit(task, "the expected answer", cell, method, error) from error

    if own_scorer:
        accepted = _accepted(given, kinds)
    return [[converted(task, cell) for cell in row] for task, row in zip(suite.tasks, accepted, strict=True)]


def _accepted(cells: list[Any], kinds: set[str]) -> list[list[Any]]:
    """Where the method returns no list, a list holds alternatives. Where it returns no object, one is a wrapping."""
    if kinds.isdisjoint({"object", "any"}):
        cells = list(map(_unwrapped, cells))
    alternatives = kinds.isdisjoint({"array", "any"})
    return [cell or [None] if alternatives and isinstance(cell, list) else [cell] for cell in cells]


def _unwrapped(cell: Any) -> Any:
    """What an object with one key holds, such as LangSmith's {"answer": "Paris"}, or the text of a chat turn."""
    while isinstance(cell, dict) and len(cell) == 1:
        [cell] = cell.values()
    return text_of(cell) or cell if isinstance(cell, dict) and "role" in cell else cell


def _answer_cells(suite: Suite, returns: Schema, unused: Collection[str]) -> list[Any]:
    """The expected column, or else the columns that are named after the fields of a structured answer."""
    cells = [task.expected for task in suite.tasks]
    null_is_an_answer = "null" in schemas.kinds(returns) and any(cell is not None for cell in cells)
    if not null_is_an_answer and (fields := _fields_in(unused, returns)):
        # Row by row, as a folder's files may differ in this.
        cells = [_record(task, fields, returns) if task.expected is None else task.expected for task in suite.tasks]
    return list(map(_plain, suite.tasks, cells))


def _fields_in(columns: Collection[str], returns: Schema) -> dict[str, str]:
    """The answer's field for each column that is named after one."""
    names = schemas.option_of(returns, "object").get("properties", ())
    folded = {fold(prefix + name): name for name in names for prefix in ("", "expected")}
    return {column: folded[fold(column)] for column in columns if fold(column) in folded}


def _record(task: Task, fields: dict[str, str], returns: Schema) -> dict[str, Any] | str | None:
    """Fields that are all empty make an empty cell, unless such a record is how the method says "nothing"."""
    record = {fields[column]: cell for column, cell in task.inputs.items() if column in fields}
    if not record or not all(map(is_blank, record.values())):
        return record or None
    model = schemas.option_of(returns, "object")
    fields_may_be_empty = all(schemas.may_be_empty(schemas.member(model, name)) for name in record)
    return record if fields_may_be_empty and not schemas.may_be_empty(returns) else ""


def _require_answers(suite: Suite, cells: list[Any]) -> None:
    """Each split needs some: where the method can return None, an unlabelled file would expect that of all."""
    answered = {task.split for task, cell in zip(suite.tasks, cells, strict=True) if not is_blank(cell)}
    if task := next((task for task in suite.tasks if task.split not in answered), None):
        whose = f"The {task.split} split of {suite.name}" if answered and task.split else suite.name
        advice = "Fill it in, name it with --expected, or give a --scorer that needs none, such as judge."
        advice = header_hint(suite.tasks) or advice
        raise SuiteError(f"{whose} has no answers in a column 'expected'. It has {listed(task.inputs)}. {advice}")


def _plain(task: Task, cell: Any) -> Any:
    try:
        return as_plain(cell)
    except ValueError as error:
        advice = "Keep other objects in the task's `notes`, for a scorer of your own."
        raise SuiteError(f"{task.where}: the expected answer is not plain data ({error}). {advice}") from error
