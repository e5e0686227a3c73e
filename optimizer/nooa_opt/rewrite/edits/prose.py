"""Works on a docstring as it stands in the source: its quotes, its margin and its lines."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import libcst as cst

from nooa_opt.rewrite.edits.blocks import Part

_Hunk = tuple[int, int, tuple[str, ...]]


def _literal_of(part: Part) -> cst.SimpleString | None:
    """The string of a docstring statement, if it is one triple-quoted literal."""
    value = part.node.body[0].value
    return value if isinstance(value, cst.SimpleString) and len(value.quote) == 3 else None


def _with_text(part: Part, literal: cst.SimpleString, text: str) -> Part:
    value = literal.with_changes(value=f"{literal.prefix}{literal.quote}{text}{literal.quote}")
    return part.changed(body=[part.node.body[0].with_changes(value=value), *part.node.body[1:]])


def _lines(literal: cst.SimpleString) -> list[str]:
    """Its lines without their common margin. The last is empty where the closing quotes stand alone."""
    first, *rest = re.split(r"\r\n|\r|\n", literal.raw_value)
    margin = min((len(line) - len(line.lstrip()) for line in rest if line.strip()), default=0)
    return [first, *(line[margin:] if line.strip() else "" for line in rest)]


def _joined(lines: Sequence[str], indent: str, newline: str) -> str:
    first, *rest = lines
    text = newline.join([first, *(indent + line if line else "" for line in rest)])
    return text + indent if rest and not rest[-1] else text


def reindented(part: Part, indent: str, newline: str) -> Part:
    """The docstring with its later lines at `indent`. libcst moves statements, but not what is inside a string."""
    literal = _literal_of(part)
    return _with_text(part, literal, _joined(_lines(literal), indent, newline)) if literal else part


def blended(base: Part, ours: Part, theirs: Part, indent: str, newline: str) -> Part | None:
    """One docstring with both sides' edits, or None where they changed the same line."""
    literals = [literal for part in (base, ours, theirs) if (literal := _literal_of(part))]
    if len(literals) < 3 or len({(literal.prefix, literal.quote) for literal in literals}) > 1:
        return None
    units = merge_lines(*map(_units, literals))
    if units is None:
        return None
    return _with_text(ours, literals[1], _joined([*"\n".join(units).split("\n"), ""], indent, newline))


def _units(literal: cst.SimpleString) -> list[str]:
    """Its lines, with each `>>>` example and its result as one."""
    return re.findall(r"^(?:>>> .*\n)?.*$", "\n".join(_lines(literal)).rstrip(), re.M)


def merge_lines(base: list[str], ours: list[str], theirs: list[str]) -> list[str] | None:
    """Lines that both sides insert at one place are all kept, ours first, and a line that both add comes once."""
    added = {unit for unit in ours if unit.strip()} - set(base)
    mine = _hunks(base, ours)
    others = [hunk for hunk in _hunks(base, theirs) if hunk not in mine]
    others = [(start, end, tuple(unit for unit in units if unit not in added)) for start, end, units in others]
    merged: list[str] = []
    done = 0
    for start, end, units in sorted(mine + others, key=lambda hunk: hunk[:2]):
        if start < done:
            return None
        merged += base[done:start]
        if units[:1] == ("",) and start == done and merged[-1:] == [""]:
            units = units[1:]
        merged += units
        done = end
    return merged + base[done:]


def _hunks(base: list[str], side: list[str]) -> list[_Hunk]:
    steps = SequenceMatcher(None, base, side, autojunk=False).get_opcodes()
    return [(start, end, tuple(side[low:high])) for kind, start, end, low, high in steps if kind != "equal"]
