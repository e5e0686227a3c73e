"""Reads Markdown as named sections, which give back its bytes when they are joined."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nooa_opt.rewrite.syntax.outline import BOM, lines_of, unused

FRONT_MATTER, OPENING = "(front matter)", "(opening)"
FENCE = re.compile(r"[ \t]*(?P<fence>`{3,}|~{3,})[ \t]*(?P<info>[^`]*?)\s*")
_NEWLINE = r"(?>\r\n|\r|\n)"
_END = rf"[ \t]*{_NEWLINE}"
_FRONT = re.compile(rf"{BOM}?\s*---{_END}(?:[^\r\n]*{_NEWLINE})*?---(?:{_END}|[ \t]*\Z)(?:{_END})*")
_UNDERLINE = re.compile(r"(?:={2,}|-{2,})\s*")
_HEADING = re.compile(rf"{BOM}? {{0,3}}(#{{1,6}})[ \t\xa0]+(\S.*?)(?:[ \t]+#+)?\s*")


@dataclass(frozen=True)
class Section:
    """From a heading to the next one of any level. What comes before the first heading has level 0."""

    title: str
    level: int
    text: str

    @property
    def body(self) -> str:
        heading_lines = 0 if not self.level else 1 if _HEADING.match(self.text) else 2
        return "".join(lines_of(self.text)[heading_lines:]).strip()


def sections(text: str) -> dict[str, Section]:
    """In file order. A title's second use is named as in `Examples#2`."""
    front = _front_matter(text)
    found = {FRONT_MATTER: Section(FRONT_MATTER, 0, front)} if front else {}
    lines = lines_of(text[len(front) :])
    headings = dict(_headings(lines))
    starts = sorted({0, *headings}) if lines else []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        title, level = headings.get(start, (OPENING, 0))
        found[unused(title, found)] = Section(title, level, "".join(lines[start:end]))
    return found


def with_subsections(found: dict[str, Section], name: str) -> list[str]:
    names = list(found)[list(found).index(name) :]
    level = found[name].level or 6
    return names[: next((n for n, other in enumerate(names) if n and found[other].level <= level), len(names))]


def prose_rows(text: str) -> set[int]:
    """The lines, counted from zero, that are neither front matter, code nor a heading."""
    lines, start = lines_of(text), len(lines_of(_front_matter(text)))
    rows = set(_outside_fences(lines[start:])) - dict(_headings(lines[start:])).keys()
    return {start + row for row in rows if not _UNDERLINE.fullmatch(lines[start + row])}


def _headings(lines: list[str]) -> Iterator[tuple[int, tuple[str, int]]]:
    """The row of each, with its title and level. One may be underlined, and not start with `#`."""
    padded = ["", *lines, ""]
    for row in _outside_fences(lines):
        above, line, below = padded[row : row + 3]
        if found := _HEADING.fullmatch(line):
            yield row, (" ".join(found[2].split()), len(found[1]))
        elif not above.strip() and re.match(rf"{BOM}?\w", line) and _UNDERLINE.fullmatch(below):
            yield row, (line.removeprefix(BOM).strip(), 1 if "=" in below else 2)


def _front_matter(text: str) -> str:
    return front[0] if (front := _FRONT.match(text)) else ""


def _outside_fences(lines: list[str]) -> Iterator[int]:
    open_fence = ""
    for row, line in enumerate(lines):
        found = FENCE.fullmatch(line)
        if found and not open_fence:
            open_fence = found["fence"]
        elif found and not found["info"] and found["fence"].startswith(open_fence):
            open_fence = ""
        elif not open_fence:
            yield row
