"""Differences between two texts, line by line."""

import bisect
import difflib
import io
import os
from collections.abc import Iterator
from pathlib import Path

from nooa_opt.tree import Tree, new_git_mode

CONTEXT_LINES = 3


def patch(agent: Path, before: Tree, after: Tree) -> str:
    """A unified diff for `git apply` in this folder or, for an agent outside it, in the agent's own."""
    relative = Path(os.path.relpath(agent.resolve()))
    entry, paths = agent.name if ".." in relative.parts else relative.as_posix(), before.differences(after)
    return "".join(_file_patch(x or entry, before.get(x), after.get(x), headed=any(paths)) for x in paths)


def _file_patch(name: str, before: str | None, after: str | None, *, headed: bool) -> str:
    """Only git's own heading can say that an empty file is new."""
    change = "new" if before is None else "deleted" if after is None else ""
    mode = f"{change} file mode {new_git_mode(before or after or '')}\n" if change else ""
    heading = f"diff --git a/{name} b/{name}\n{mode}" if headed else ""
    name += "\t" * (" " in name)  # as git marks the end of such a name
    old, new = ("/dev/null" if text is None else f"{side}/{name}" for side, text in (("a", before), ("b", after)))
    lines = difflib.unified_diff(_lines(before or ""), _lines(after or ""), old, new)
    return heading + "".join(x if x.endswith("\n") else f"{x}\n\\ No newline at end of file\n" for x in lines)


def hunks(before: str, after: str) -> Iterator[list[tuple[bool, list[str], list[str]]]]:
    """Each hunk is a list of runs: whether the run is changed, its old lines and its new lines."""
    before, after = _without_shared_ends(before.replace("\r\n", "\n"), after.replace("\r\n", "\n"))
    old, new = ([line.rstrip("\r\n") for line in _lines(text)] for text in (before, after))
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(CONTEXT_LINES):
        yield [(tag != "equal", old[a:b], new[c:d]) for tag, a, b, c, d in group]


def _without_shared_ends(before: str, after: str) -> tuple[str, str]:
    """But for some lines of context. difflib is slow on long files, and even splitting them into lines adds up."""
    for _ in ("head", "tail"):
        shared = _shared_length(before, after)
        for _ in range(CONTEXT_LINES + 2):
            shared = max(0, before.rfind("\n", 0, shared))
        before, after = before[shared:][::-1], after[shared:][::-1]
    return before, after


def _shared_length(one: str, other: str) -> int:
    """Of their common prefix."""
    return bisect.bisect(range(1, len(one) + 1), False, key=lambda length: not other.startswith(one[:length]))


def marked_lines(before: str, after: str) -> Iterator[list[tuple[str, str]]]:
    """Each hunk's lines in reading order, marked as `same`, `old` or `new`."""
    for hunk in hunks(before, after):
        lines = []
        for changed, old, new in hunk:
            lines += [("old" if changed else "same", line) for line in old]
            lines += [("new", line) for line in new if changed]
        yield lines


def _lines(text: str) -> list[str]:
    """Split as git does. `str.splitlines` would also split at form feeds and the like."""
    return io.StringIO(text, newline="\n").readlines()
