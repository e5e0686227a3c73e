"""Splits what an edit changed inside docstrings and Markdown into parts, so that each can be undone alone."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain, pairwise, takewhile

from nooa_opt.rewrite.syntax.markdown import prose_rows
from nooa_opt.rewrite.syntax.outline import Definition, is_docstring, lines_of, parse
from nooa_opt.rewrite.trees import kinds
from nooa_opt.tree import Tree

WRAPPED = 60  # a line this long that ends no sentence runs on into the next


@dataclass(frozen=True, order=True)
class Passage:
    """An edited file's lines from `start` up to `end`, and the lines that stood there before."""

    path: str
    start: int
    end: int
    before: tuple[str, ...] = ()


Part = list[Passage]


def separate_parts(before: Tree, after: Tree, most: int) -> list[Part]:
    """The changed passages in file order. Neighbours share a part where there are more than `most`."""
    changed = [path for path in after.since(before) if path in before]
    passages = [passage for path in changed for passage in _passages(path, before[path], after[path])]
    count = min(most, len(passages))
    return [passages[n * len(passages) // count : (n + 1) * len(passages) // count] for n in range(count)]


def undone(after: Tree, parts: Iterable[Part]) -> Tree:
    files: dict[str, list[str]] = {}
    for passage in sorted(chain(*parts), reverse=True):
        files.setdefault(passage.path, lines_of(after[passage.path]))[passage.start : passage.end] = passage.before
    return after | {path: "".join(lines) for path, lines in files.items()}


def _passages(path: str, before: str, after: str) -> Iterator[Passage]:
    """Each item of text that was added, and each run of lines that was reworded or removed."""
    old, new = lines_of(before), lines_of(after)
    was_prose, is_prose = _prose(path, before), _prose(path, after)
    # Quotes that only moved to a line of their own are no change.
    bare = ([line.strip().strip('"') for line in side] for side in (old, new))
    for step, low, high, start, end in SequenceMatcher(None, next(bare), next(bare), autojunk=False).get_opcodes():
        if step == "insert":
            yield from _items(path, new, [n for n in range(start, end) if n in is_prose and new[n].strip()])
        elif step != "equal" and was_prose.issuperset(range(low, high)) and is_prose.issuperset(range(start, end)):
            yield Passage(path, start, end, tuple(old[low:high]))


def _prose(path: str, source: str) -> set[int]:
    """The lines, counted from zero, of a prompt file's text, or wholly inside a docstring and before its examples."""
    if not kinds.is_python(path, source):
        return prose_rows(source) if kinds.is_prose(path) else set()
    lines = lines_of(source)
    firsts = (node.body[0] for node in ast.walk(parse(source)) if isinstance(node, Definition))
    insides = (range(node.lineno, (node.end_lineno or 0) - 1) for node in firsts if is_docstring(node))
    return {n for inside in insides for n in takewhile(lambda n: not lines[n].lstrip().startswith(">>>"), inside)}


def _items(path: str, lines: list[str], added: list[int]) -> Iterator[Passage]:
    starts = added[:1] + [b for a, b in pairwise(added) if b > a + 1 or not _runs_on(lines[a].strip())]
    for start, following in pairwise([*starts, len(lines)]):
        yield Passage(path, start, max(n for n in added if n < following) + 1)


def _runs_on(line: str) -> bool:
    return line.endswith((":", ",")) or (len(line) >= WRAPPED and not line.endswith((".", "!", "?")))
