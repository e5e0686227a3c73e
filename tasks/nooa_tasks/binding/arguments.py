"""Makes the entry method's arguments of each task's cells."""

from collections.abc import Sequence
from typing import Any

from nooa_tasks.inputs import Live, Recipe
from nooa_tasks.suite import Signature, Suite, SuiteError, Task
from nooa_tasks.tables import is_blank
from nooa_tasks.values import schemas
from nooa_tasks.values.cells import Column, misfit
from nooa_tasks.values.plain import as_plain

_ABSENT = object()


def arguments_of(suite: Suite, method: Signature, parameters: dict[str, str]) -> list[dict[str, Any]]:
    """The arguments for each task, by name. `parameters` holds the parameter of each column that has one."""
    arguments: list[dict[str, Any]] = [{} for _ in suite.tasks]
    for name, schema in method.parameters.items():
        cells = _cells_for(name, [column for column in parameters if parameters[column] == name], suite.tasks)
        column = Column(schema, cells, semicolons=suite.semicolons)
        optional = name not in method.required
        for task, cell, given in zip(suite.tasks, cells, arguments, strict=True):
            if optional and _left_to_default(cell, schema, task):
                continue
            if cell is _ABSENT:
                raise SuiteError(f"{task.where} gives no values for {name!r}, which needs one.")
            try:
                given[name] = column.convert(cell) if type(cell) is str else _argument(cell, schema, column)
            except ValueError as error:
                raise misfit(task, name, cell, method, error) from error
    return arguments


def _cells_for(parameter: str, columns: list[str], tasks: Sequence[Task]) -> list[Any]:
    if len(columns) == 1:
        return [task.inputs.get(columns[0], _ABSENT) for task in tasks]
    return [_cell_among(parameter, columns, task) for task in tasks]


def _cell_among(parameter: str, columns: list[str], task: Task) -> Any:
    present = [column for column in columns if column in task.inputs]
    if parameter in present:  # the column `id` wins over `_id`, but not over a positional argument
        present = [column for column in present if column == parameter or column.startswith("#")]
    if len(present) > 1:
        raise SuiteError(f"{task.where} gives {len(present)} values for {parameter!r}, which needs one.")
    return task.inputs[present[0]] if present else _ABSENT


def _left_to_default(cell: Any, schema: schemas.Schema, task: Task) -> bool:
    """An empty cell in a file stands for the parameter's default, unless it is a null that the parameter takes."""
    if cell is None and "null" in schemas.kinds(schema):
        return False
    return cell is _ABSENT or (bool(task.place) and is_blank(cell))


def _argument(value: Any, schema: schemas.Schema, column: Column) -> Any:
    """The value as JSON where the annotation can restore it from that, and otherwise as a live copy."""
    if isinstance(value, Recipe):
        return value
    try:
        plain = as_plain(value)
        restorable = bool(schema or plain == value)
    except ValueError:
        restorable = False
    return column.convert(plain) if restorable else Live.copy_of(value)
