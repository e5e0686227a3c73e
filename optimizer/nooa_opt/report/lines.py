"""Differences between two texts, line by line."""

import difflib
import io
import itertools
import operator
import os
from collections.abc import Iterator
from pathlib import Path

CONTEXT_LINES = 3


def patch(agent: Path, before: str, after: str) -> str:
    """A unified diff for `git apply` in this folder or, for an agent outside it, in the agent's own."""
    relative = Path(os.path.relpath(agent.resolve()))
    name = agent.name if ".." in relative.parts else relative.as_posix()
    name += "\t" * (" " in name)  # as git marks the end of such a name
    lines = difflib.unified_diff(_lines(before), _lines(after), f"a/{name}", f"b/{name}")
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def hunks(before: str, after: str) -> Iterator[list[tuple[bool, list[str], list[str]]]]:
    """Each hunk is a list of runs: whether the run is changed, its old lines and its new lines."""
    old, new = (_lines(text.replace("\r\n", "\n")) for text in (before, after))
    for _ in ("head", "tail"):  # difflib is slow on long files, so it is spared the ends that they share
        shared = sum(itertools.takewhile(bool, map(operator.eq, old, new)))
        old, new = (side[max(0, shared - CONTEXT_LINES) :][::-1] for side in (old, new))
    old, new = ([line.rstrip("\r\n") for line in side] for side in (old, new))
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(CONTEXT_LINES):
        yield [(tag != "equal", old[a:b], new[c:d]) for tag, a, b, c, d in group]


def side_by_side(before: str, after: str) -> Iterator[list[tuple[bool, str | None, str | None]]]:
    for hunk in hunks(before, after):
        yield [(changed, *pair) for changed, old, new in hunk for pair in itertools.zip_longest(old, new)]


def _lines(text: str) -> list[str]:
    """Split as git does. `str.splitlines` would also split at form feeds and the like."""
    return io.StringIO(text, newline="\n").readlines()
