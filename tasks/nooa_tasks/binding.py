"""Fits a suite to an agent: picks the entry method, converts cells by its annotations, and settles the scorer."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from nooa_tasks import schemas
from nooa_tasks.cells import Column
from nooa_tasks.entries import choose_entry, parameters_for
from nooa_tasks.identity import identified
from nooa_tasks.inputs import Live, Recipe
from nooa_tasks.packing import check_packable
from nooa_tasks.plain import as_plain
from nooa_tasks.scorers import COMPARISONS, default_comparison
from nooa_tasks.services import offer
from nooa_tasks.suite import Signature, Suite, SuiteError, Task
from nooa_tasks.tables.rows import fold, is_blank
from nooa_tasks.wording import listed, name_of, shown


def bind(
    suite: Suite, methods: Sequence[Signature], entry: str | None = None, comparison: str | None = None
) -> tuple[Suite, Signature]:
    """`comparison` names a scorer in COMPARISONS. By default it is the suite's own, or else follows the return type."""
    columns = {name: None for task in suite.tasks for name in task.inputs}
    method = choose_entry(methods, columns, entry)
    parameters = parameters_for(method, columns)
    returns = schemas.inlined(method.returns)
    compared = bool(comparison or not suite.scorer)
    inputs = _inputs(suite, method, parameters)
    answers = _answers(suite, method, _answer_cells(suite, returns, parameters, compared), compared, comparison)
    tasks = [
        Task(task.id, given, answer, task.split, task.kind, _notes(task, parameters), task.place)
        for task, given, answer in zip(suite.tasks, inputs, answers, strict=True)
    ]
    check_packable(tasks)
    scorer = suite.scorer
    if compared:
        scorer = partial(COMPARISONS[comparison or default_comparison(returns, answers)], schema=returns)
    _check_scorer(scorer)
    return replace(suite, tasks=identified(tasks), scorer=scorer), method


def _check_scorer(scorer: Any) -> None:
    try:
        inspect.signature(scorer).bind("task", "answer", **offer(None, scorer))
    except (TypeError, ValueError) as error:
        raise SuiteError(f"The scorer {name_of(scorer)} must be a function of (task, answer): {error}.") from error


def _notes(task: Task, parameters: dict[str, str]) -> Any:
    unused = {name: cell for name, cell in task.inputs.items() if name not in parameters}
    return {**unused, **task.notes} if unused else task.notes


def _inputs(suite: Suite, method: Signature, parameters: dict[str, str]) -> list[dict[str, Any]]:
    bound: list[dict[str, Any]] = [{} for _ in suite.tasks]
    for name, schema in method.parameters.items():
        sources = [column for column, parameter in parameters.items() if parameter == name]
        found = [_cells_for(name, sources, task.inputs) for task in suite.tasks]
        column = Column(schema, [cells[0] for cells in found if cells], semicolons=suite.semicolons)
        required = name in method.required
        for task, cells, inputs in zip(suite.tasks, found, bound, strict=True):
            if len(cells) > 1 or (required and not cells):
                raise SuiteError(f"{task.where} gives {len(cells) or 'no'} values for {name!r}, which needs one.")
            if not cells or (not required and _left_to_default(cells[0], schema, task)):
                continue
            cell = _transportable(cells[0], schema)
            inputs[name] = cell if isinstance(cell, Recipe) else _converted(column, cell, task, name, method)
    return bound


def _cells_for(name: str, sources: list[str], row: dict[str, Any]) -> list[Any]:
    """The column `id` wins over `_id`, but not over a positional argument."""
    present = [column for column in sources if column in row]
    return [row[column] for column in present if name not in row or column == name or column.startswith("#")]


def _left_to_default(cell: Any, schema: schemas.Schema, task: Task) -> bool:
    """An empty cell in a file stands for the parameter's default, unless it is a null that the parameter takes."""
    return bool(task.place) and is_blank(cell) and not (cell is None and "null" in schemas.kinds(schema))


def _transportable(value: Any, schema: schemas.Schema) -> Any:
    """The value as JSON where the annotation can restore it from that, and otherwise as a live copy."""
    if isinstance(value, Recipe):
        return value
    try:
        plain = as_plain(value)
        if schema or plain == value:
            return plain
    except ValueError:
        pass
    return Live.copy_of(value)


def _answer_cells(suite: Suite, returns: schemas.Schema, parameters: dict[str, str], compared: bool) -> list[Any]:
    """The expected column, or else the columns that are named after the fields of a structured answer."""
    cells = [task.expected for task in suite.tasks]
    if "null" in schemas.kinds(returns) and any(cell is not None for cell in cells):
        return cells  # a null among them is an answer
    names = schemas.option_of(returns, "object").get("properties", ())
    fields = {fold(prefix + name): name for name in names for prefix in ("", "expected")}
    for index, task in enumerate(suite.tasks):  # row by row, as a folder's files may differ in this
        if task.expected is None:
            found = {fields[fold(x)]: v for x, v in task.inputs.items() if fold(x) in fields and x not in parameters}
            cells[index] = found or None
    if compared and all(cell is None for cell in cells):
        advice = "Name it with --expected, or give a --scorer that needs none, such as judge."
        columns = listed(suite.tasks[0].inputs)
        raise SuiteError(f"{suite.name} has no answers in a column 'expected'. It has {columns}. {advice}")
    return cells


def _answers(suite: Suite, method: Signature, cells: list[Any], compared: bool, comparison: str | None) -> list[Any]:
    answers = [_plain_answer(task, cell) for task, cell in zip(suite.tasks, cells, strict=True)]
    kinds = schemas.kinds(schemas.inlined(method.returns))
    as_text = comparison == "number" and kinds <= {"string", "any"}
    schema = {"type": "number"} if as_text else method.returns
    column = Column(schema, answers, semicolons=suite.semicolons, partial=True)
    # A scorer of the user's own may want something else than an answer, such as a pattern or a reference.
    if not compared and not (suite.tasks[0].place and any(not is_blank(x) and column.fits(x) for x in answers)):
        return answers
    converted: list[Any] = []
    for task, answer in zip(suite.tasks, answers, strict=True):
        if is_blank(answer) and not compared:
            converted.append(None)
        elif is_blank(answer) and task.place and not kinds & {"null", "array"}:
            raise SuiteError(f"{task.where} has no expected answer. Fill it in, or remove the row.")
        else:
            value = _converted(column, answer, task, "the expected answer", method)
            converted.append(str(value) if as_text else value)
    return converted


def _plain_answer(task: Task, cell: Any) -> Any:
    try:
        return as_plain(cell)
    except ValueError as error:
        advice = "Keep other objects in the task's `notes`, for a scorer of your own."
        raise SuiteError(f"{task.where}: the expected answer is not plain data ({error}). {advice}") from error


def _converted(column: Column, cell: Any, task: Task, name: str, method: Signature) -> Any:
    try:
        return column.convert(cell)
    except ValueError as error:
        fault = "is empty" if is_blank(cell) else f"is {shown(cell)}, which {error}"
        raise SuiteError(f"{task.where}: {name} {fault}. It must fit the annotations of {method.name}.") from error
