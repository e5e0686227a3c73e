"""Says that a candidate ships labelled examples, and shows a few of what may be thousands."""

from dataclasses import replace

from nooa_opt.report import words
from nooa_opt.rewrite.syntax.changes import Change, Notice
from nooa_opt.shipped import is_examples
from nooa_opt.tree import Tree

ROWS_SHOWN = 3


def shipped_notices(before: Tree, after: Tree) -> list[Notice]:
    counts = {path: len(_rows(text)) for path, text in after.files_since(before).items() if is_examples(path)}
    return [
        Notice("examples", path, f"It ships {words.counted(count, 'labelled example')} from your suite in {path}.")
        for path, count in counts.items()
    ]


def abridged(change: Change) -> Change:
    """The change to a whole file of examples, as the first few of the rows that left it and that joined it."""
    old, new = (dict.fromkeys(_rows(text)) for text in (change.before, change.after))
    removed, added = [row for row in old if row not in new], [row for row in new if row not in old]
    return replace(change, surfaces=(), before=_first_of(removed, "removed"), after=_first_of(added, "added"))


def first_rows(tree: Tree) -> dict[str, str]:
    return {path: _first_of(_rows(text), "in the file") for path, text in tree.files.items() if is_examples(path)}


def _first_of(rows: list[str], fate: str) -> str:
    lines = [words.one_line(row, 300) for row in rows[:ROWS_SHOWN]]
    if more := len(rows[ROWS_SHOWN:]):
        lines.append(f"… and {words.counted(more, 'more row')} {fate}")
    return "".join(f"{line}\n" for line in lines)


def _rows(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]
