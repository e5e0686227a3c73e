"""Splits what an edit changed inside docstrings into parts, so that each can be undone alone."""

import ast
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain, pairwise, takewhile

from nooa_opt.rewrite.outline import Definition, is_docstring, parse

WRAPPED = 60  # a line this long that ends no sentence runs on into the next


@dataclass(frozen=True, order=True)
class Passage:
    """The edited file's lines from `start` up to `end`, and the lines that stood there before."""

    start: int
    end: int
    before: tuple[str, ...] = ()


Part = list[Passage]


def separate_parts(before: str, after: str, most: int) -> list[Part]:
    """The changed passages in file order. Neighbours share a part where there are more than `most`."""
    passages = list(_passages(before, after))
    count = min(most, len(passages))
    return [passages[n * len(passages) // count : (n + 1) * len(passages) // count] for n in range(count)]


def undone(after: str, parts: Iterable[Part]) -> str:
    lines = _lines(after)
    for passage in sorted(chain(*parts), reverse=True):
        lines[passage.start : passage.end] = passage.before
    return "".join(lines)


def _passages(before: str, after: str) -> Iterator[Passage]:
    """Each item of text that was added, and each run of lines that was reworded or removed."""
    old, new = _lines(before), _lines(after)
    was_prose, is_prose = _prose(before), _prose(after)
    # Quotes that only moved to a line of their own are no change.
    bare = ([line.strip().strip('"') for line in side] for side in (old, new))
    for step, low, high, start, end in SequenceMatcher(None, next(bare), next(bare), autojunk=False).get_opcodes():
        if step == "insert":
            yield from _items(new, [n for n in range(start, end) if n in is_prose and new[n].strip()])
        elif step != "equal" and was_prose.issuperset(range(low, high)) and is_prose.issuperset(range(start, end)):
            yield Passage(start, end, tuple(old[low:high]))


def _prose(source: str) -> set[int]:
    """The lines, counted from zero, that lie wholly inside a docstring and before its examples."""
    lines = _lines(source)
    firsts = (node.body[0] for node in ast.walk(parse(source)) if isinstance(node, Definition))
    insides = (range(node.lineno, (node.end_lineno or 0) - 1) for node in firsts if is_docstring(node))
    return {n for inside in insides for n in takewhile(lambda n: not lines[n].lstrip().startswith(">>>"), inside)}


def _items(lines: list[str], added: list[int]) -> Iterator[Passage]:
    starts = added[:1] + [b for a, b in pairwise(added) if b > a + 1 or not _runs_on(lines[a].strip())]
    for start, following in pairwise([*starts, len(lines)]):
        yield Passage(start, max(n for n in added if n < following) + 1)


def _runs_on(line: str) -> bool:
    return line.endswith((":", ",")) or (len(line) >= WRAPPED and not line.endswith((".", "!", "?")))


def _lines(source: str) -> list[str]:
    """Split where Python counts a line, which `str.splitlines` does not."""
    return io.StringIO(source, newline="").readlines()
