"""A file's literals as bare words, so that they can be compared with tasks."""

import ast
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from nooa.prompting.examples import split_examples
from nooa_opt.rewrite.syntax import outline as read

_COUNTED = 5
_CELL_ENDS = re.compile(r"[|\t=→]|->|: |,(?=\S)|\",")
_TO_SPACES = str.maketrans(dict.fromkeys(string.punctuation + "“”\u2018\u2019", " "))


@dataclass(frozen=True)
class Literals:
    prose: set[str]  # the paragraphs of docstrings, without their declared examples
    values: set[str]  # the constants, lists and tuples in code
    pairs: set[tuple[str, str]]  # each key or condition, with the value that it leads to

    @property
    def texts(self) -> set[str]:
        return self.prose | self.values

    def __or__(self, other: "Literals") -> "Literals":
        return Literals(self.prose | other.prose, self.values | other.values, self.pairs | other.pairs)

    def __sub__(self, other: "Literals") -> "Literals":
        return Literals(self.prose - other.prose, self.values - other.values, self.pairs - other.pairs)


@lru_cache(maxsize=32)
def literals(source: str) -> Literals:
    prose: set[str] = set()
    values: set[str] = set()
    pairs: set[tuple[str, str]] = set()
    waiting: list[tuple[ast.AST, str]] = [(read.parse(source), "")]
    while waiting:
        node, function = waiting.pop()
        if isinstance(node, ast.Expr) and read.is_docstring(node):
            text = split_examples(ast.literal_eval(node.value), function)[0]
            prose |= set(map(bare_words, re.split(r"\n\s*\n", text)))
            continue
        if isinstance(node, ast.Constant | ast.List | ast.Tuple):
            values.add(_value(node))
        pairs |= {(key, value) for left, right in _pairs(node) for key in _keys(left) if (value := _value(right))}
        if isinstance(node, read.Definition):  # only a method that the model implements can declare examples
            function = node.name if read.is_model_driven(node) else ""
        waiting += [(child, function) for child in ast.iter_child_nodes(node)]
    return Literals(prose - {""}, values - {""}, pairs)


@lru_cache(maxsize=32)
def literals_of_text(text: str, *, prose: bool) -> Literals:
    """Those of a file that is not Python. The cells of a line lead to its last, as in a table or `key: value`."""
    rows = [[x for x in map(bare_words, _CELL_ENDS.split(line)) if x] for line in text.splitlines()]
    pairs = {(cell, row[-1]) for row in rows for cell in row[:-1]}
    values = set() if prose else {cell for row in rows for cell in row}
    return Literals(set(map(bare_words, re.split(r"\n\s*\n", text))) - {""}, values, pairs)


def bare_words(value: Any) -> str:
    """A value's words and numbers, so that case, punctuation and the kind of container make no difference."""
    text = value if isinstance(value, str) else " ".join(map(str, leaves(value)))
    return " ".join(text.casefold().translate(_TO_SPACES).split())


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield int(value) if isinstance(value, float) and value.is_integer() else value


def _value(node: ast.AST | None) -> str:
    try:
        return bare_words(ast.literal_eval(node)) if node else ""
    except (ValueError, TypeError):
        return ""


def _keys(node: ast.AST) -> set[str]:
    parts = (part for part in ast.walk(node) if isinstance(part, ast.Constant | ast.Tuple))
    constants = [value for value in map(_value, parts) if value]
    return {*constants, " ".join(constants)}


def _counts(table: ast.Dict) -> bool:
    """Whether it names the numbers in order, as a table of numerals or months does in any language."""
    words = all(_value(key).replace(" ", "").isalpha() and _value(key).count(" ") < 2 for key in table.keys)
    numbers = [_value(value) for value in table.values[:_COUNTED]]
    return words and any(numbers == [str(start + step) for step in range(_COUNTED)] for start in (0, 1))


def _pairs(node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST | None]]:
    """Each condition or key in a node, with the value that it leads to."""
    match node:
        case ast.Dict() if not _counts(node):
            yield from ((key, value) for key, value in zip(node.keys, node.values, strict=True) if key)
        case ast.Tuple(elts=[key, value]) | ast.List(elts=[key, value]) | ast.IfExp(test=key, body=value):
            yield key, value
        case ast.If(test=test, body=[first, *_]) | ast.match_case(pattern=test, body=[first, *_]):
            yield test, getattr(first, "value", None)
