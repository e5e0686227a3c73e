"""Converts a cell to the JSON that an annotation asks for."""

import ast
import contextlib
import functools
import json
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from nooa_tasks import limits
from nooa_tasks.suite import Signature, SuiteError, Task
from nooa_tasks.tables import fold, is_blank
from nooa_tasks.values import moments, schemas
from nooa_tasks.values.numerals import Ambiguous, decimal_mark, read_number, readings
from nooa_tasks.values.schemas import Schema
from nooa_tasks.wording import listed, normalised, shown

_UNION_ORDER = ("label", "integer", "number", "boolean", "string", "any", "object", "array", "null")
_CONSTRAINED = re.compile(r'"((exclusiveM|m)(in|ax)(imum|Length|Items)|multipleOf|pattern)":')
_LEADING_ZERO = re.compile(r"0[0-9]")
_BOOLEAN = TypeAdapter(bool)


class Column:
    """Converts one column's cells. A ValueError holds the end of a sentence that begins with the cell.

    With `partial`, an object may leave out fields, as an expected answer may.
    """

    def __init__(self, schema: Schema, cells: Sequence[Any], *, semicolons: bool = False, partial: bool = False):
        self._schema, self._partial = schemas.inlined(schema), partial
        whole = "integer" in schemas.kinds(self._schema)
        self._mark = functools.cache(lambda: decimal_mark(cells, semicolons=semicolons, whole=whole))
        self._day_first = functools.cache(lambda: moments.day_comes_first(cells))
        self._check = _constraints(self._schema)
        self._keeps_text = not self._check and _keeps_text(self._schema)
        self._known: dict[str, Any] = {}  # labels, dates and the like are slow to read, and repeat
        self._convert: dict[str, Callable[[Any, Schema], Any]] = {
            "label": self._label,
            "integer": self._integer,
            "number": self._number,
            "boolean": _boolean,
            "string": self._string,
            "object": self._object,
            "array": self._array,
            "null": _null,
        }

    def convert(self, cell: Any) -> Any:
        is_text = type(cell) is str
        if is_text and self._keeps_text and cell.strip():
            return cell
        if is_text and cell in self._known:
            return self._known[cell]
        value = self._as(cell, self._schema)
        if self._check:
            self._check(value)
        if is_text and not isinstance(value, (list, dict)):  # tasks must not share what a scorer could change
            self._known[cell] = value
        return value

    def fits(self, cell: Any) -> bool:
        try:
            self.convert(cell)
        except ValueError:
            return False
        return True

    def _as(self, cell: Any, schema: Schema) -> Any:
        if "anyOf" in schema or "oneOf" in schema:
            return self._union(cell, schemas.options(schema))
        convert = self._convert.get(schemas.kind(schema))
        return convert(cell, schema) if convert else cell

    def _union(self, cell: Any, options: list[Schema]) -> Any:
        kinds = set(map(schemas.kind, options))
        if "null" in kinds and is_blank(cell):
            return None
        if "string" in kinds and isinstance(cell, str) and _LEADING_ZERO.match(cell):
            options = [option for option in options if schemas.kind(option) in ("label", "string")]
        errors = []
        for option in sorted(options, key=lambda option: _UNION_ORDER.index(schemas.kind(option))):
            try:
                return self._as(cell, option)
            except Ambiguous:
                raise
            except ValueError as error:
                errors.append(error)
        raise errors[0]

    def _label(self, cell: Any, schema: Schema) -> Any:
        labels = schemas.labels(schema)
        if cell in labels:
            return labels[labels.index(cell)]
        if (index := _spelt_alike(_text(cell), tuple(map(_text, labels)))) is not None:
            return labels[index]
        with contextlib.suppress(ValueError):
            if (number := self._number(cell, schema)) in labels:
                return number
        raise ValueError(f"is not one of {listed(labels)}")

    def _number(self, cell: Any, _: Schema) -> int | float:
        if isinstance(cell, str):
            return read_number(cell, self._mark)
        if isinstance(cell, bool) or not isinstance(cell, (int, float)) or abs(cell) == math.inf:
            raise ValueError("is not a number")
        return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell

    def _integer(self, cell: Any, schema: Schema) -> int:
        number = self._number(cell, schema)
        if isinstance(cell, str) and "e" in cell.lower():
            raise ValueError("may have been rounded by a spreadsheet: write the whole number with all of its digits")
        if not isinstance(number, int):
            raise ValueError("is not a whole number, or is too long to be exact")
        return number

    def _string(self, cell: Any, schema: Schema) -> str:
        if cell is None or isinstance(cell, list | dict):
            raise ValueError("is not text")
        form = schema.get("format")
        return moments.canonical(_text(cell), form, self._day_first) if form in moments.FORMATS else _text(cell)

    def _array(self, cell: Any, schema: Schema) -> list[Any]:
        items = self._items(cell.strip(), schemas.item(schema)) if isinstance(cell, str) else cell
        if not isinstance(items, list):
            raise ValueError("is not a list")
        return [self._inside(item, schemas.item(schema, index)) for index, item in enumerate(items)]

    def _items(self, text: str, item: Schema) -> Any:
        if text.startswith(("[", "{")) or (text.startswith("(") and text.endswith(")")):
            return _literal(text)
        separator = next((mark for mark in "\n;|," if mark in text), ",")
        kind = schemas.kind(item)
        if kind == "label" and text in schemas.labels(item):
            return [text]
        if separator == "," and "," in text and kind in ("integer", "number"):
            found = readings(text)
            if "." in found or (found and kind == "number"):
                raise Ambiguous("could be one number or several: write the list in brackets, as [1, 234]")
        return [part.strip() for part in text.split(separator) if part.strip()]

    def _object(self, cell: Any, schema: Schema) -> dict[str, Any]:
        given = _literal(cell) if isinstance(cell, str) and cell.lstrip().startswith("{") else cell
        if not isinstance(given, dict):
            raise ValueError('is not an object, such as {"name": "value"}')
        if fields := schema.get("properties"):
            known = {fold(name): name for name in fields}
            given = {name if name in fields else known.get(fold(name), name): value for name, value in given.items()}
            if self._partial and not schema.get("additionalProperties") and (unknown := given.keys() - fields.keys()):
                raise ValueError(f"has the field {listed(sorted(unknown))}, which is not among {listed(fields)}")
            if self._partial:
                given = _labelled(given, schema)
            if not self._partial and (missing := set(schema.get("required", ())) - given.keys()):
                raise ValueError(f"lacks the field {listed(sorted(missing))}")
        return {name: self._inside(value, schemas.member(schema, name)) for name, value in given.items()}

    def _inside(self, cell: Any, schema: Schema) -> Any:
        try:
            return self._as(cell, schema)
        except ValueError as error:
            raise type(error)(f"holds {shown(cell)}, which {error}") from None


def misfit(task: Task, name: str, cell: Any, method: Signature, error: ValueError) -> SuiteError:
    """What to tell the user of a cell that its column refused."""
    fault = "is empty" if is_blank(cell) else f"is {shown(cell)}, which {error}"
    return SuiteError(f"{task.where}: {name} {fault}. It must fit the annotations of {method.name}.")


def _labelled(record: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """An expected answer without the fields that were left empty although they cannot be."""
    members = {name: schemas.member(schema, name) for name in record}
    filled = {
        name: cell
        for name, cell in record.items()
        if not is_blank(cell) or not members[name] or schemas.may_be_empty(members[name])
    }
    return filled or record


def _keeps_text(schema: Schema) -> bool:
    """Whether any text that is not blank is its own value."""
    has_format = any(option.get("format") in moments.FORMATS for option in schemas.options(schema))
    return not has_format and schemas.kinds(schema) - {"null"} in ({"string"}, {"any"})


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell)


@functools.lru_cache(maxsize=4096)
def _spelt_alike(text: str, labels: tuple[str, ...]) -> int | None:
    """The index of the one label that the text is another spelling of."""
    for spelling in (normalised, _as_words):
        wanted = spelling(text)
        alike = [index for index, label in enumerate(labels) if spelling(label) == wanted]
        if len(alike) == 1:
            return alike[0]
    return None


def _as_words(text: str) -> str:
    return re.sub(r"(?<=[^\W\d])[ _-]+(?=\w)", " ", normalised(unicodedata.normalize("NFKC", text)))


def _null(cell: Any, _: Schema) -> None:
    if not is_blank(cell) and normalised(_text(cell)) not in ("null", "none"):
        raise ValueError("is not empty")


def _boolean(cell: Any, _: Schema) -> bool:
    try:
        return _BOOLEAN.validate_python(cell.strip() if isinstance(cell, str) else cell)
    except ValidationError:
        raise ValueError("is not true, false, yes, no, 1 or 0") from None


def _literal(text: str) -> Any:
    """JSON, or the Python literal that pandas writes for a list or a dict."""
    try:
        try:
            value = json.loads(text)
        except json.JSONDecodeError:
            if re.search(r"""(?<!\\)(['"])\s+\1(?![,\]}:])""", text):  # numpy's ['a' 'b'], which Python reads as 'ab'
                raise
            value = json.loads(json.dumps(ast.literal_eval(text.strip()), default=sorted))
        limits.check_depth("It", [value])
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"is not a list or object in JSON, at most {limits.MAX_DEPTH} deep") from None
    return value


def _constraints(schema: Schema) -> Callable[[Any], None] | None:
    """The check of bounds, lengths and patterns. It is slow, so a schema without those gets none."""
    if not _CONSTRAINED.search(json.dumps(schema)):
        return None
    from jsonschema import Draft202012Validator, validators

    validator = validators.extend(Draft202012Validator, {"required": lambda *_: ()})(schema)  # type: ignore[no-untyped-call]

    def check(value: Any) -> None:
        if error := next(validator.iter_errors(value), None):
            error = (error.context or [error])[0]
            raise ValueError(f"breaks the rule {error.validator} = {shown(error.validator_value)}")

    return check
