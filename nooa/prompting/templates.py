"""Expands `{expression}` in docstrings. Whatever does not expand stays as it was written."""

import builtins
import inspect
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from string import Formatter
from types import CodeType
from typing import Any, NamedTuple

from nooa.agentdoc import doc, pformat
from nooa.common.text import without_addresses

_BRACES = re.compile(r"\{\{|\}\}|\{")


class _Field(NamedTuple):
    written: str
    code: CodeType
    conversion: str | None
    format_spec: str


async def evaluate(code: CodeType, names: Mapping[str, Any]) -> Any:
    value = eval(code, {"doc": doc, "pformat": pformat, **names})
    return await value if inspect.isawaitable(value) else value


async def expand(template: str, names: Mapping[str, Any]) -> str:
    return "".join([part if isinstance(part, str) else await _fill(part, names) for part in _parse(template)])


def names_in(template: str) -> set[str]:
    """The words in its expressions."""
    return {word for part in _parse(template) if isinstance(part, _Field) for word in re.findall(r"\w+", part.written)}


async def _fill(field: _Field, names: Mapping[str, Any]) -> str:
    try:
        value = await evaluate(field.code, names)
        if value is None or value is vars(builtins).get(field.written[1:-1]):  # `{id}` is a placeholder, not `id`
            return field.written
        text = format(Formatter().convert_field(value, field.conversion), await expand(field.format_spec, names))
    except Exception:  # any text between braces is tried as code, so any error can come of it
        return field.written
    return text if isinstance(value, str) else without_addresses(text)


@lru_cache(maxsize=1024)
def _parse(template: str) -> tuple[str | _Field, ...]:
    return tuple(_parts(template))


def _parts(template: str) -> Iterator[str | _Field]:
    position, closings = 0, _closings(template)
    while brace := _BRACES.search(template, position):
        yield template[position : brace.start()]
        end = closings.get(brace.start()) if brace[0] == "{" else None
        yield _field(template[brace.start() : end]) if end else brace[0][0]
        position = end or brace.end()
    yield template[position:]


def _closings(template: str) -> dict[int, int]:
    """Where each pair of braces ends, by where it starts."""
    opened, closings = [], {}
    for brace in re.finditer("[{}]", template):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            closings[opened.pop()] = brace.end()
    return closings


def _field(written: str) -> str | _Field:
    try:
        ((_, expression, format_spec, conversion),) = Formatter().parse(written)
        code = compile((expression or "").strip(), "<template>", "eval")
    except (SyntaxError, ValueError):
        return written
    # With no name in it, it is data, such as `{"a":1}` or `{1, 2}`.
    return _Field(written, code, conversion, format_spec or "") if code.co_names else written
