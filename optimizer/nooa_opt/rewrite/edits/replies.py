"""Finds the code and the reason in a model's reply."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from nooa.common.text import without_thoughts
from nooa_opt.rewrite.edits.placeholders import EditError, is_placeholder
from nooa_opt.rewrite.syntax.markdown import FENCE
from nooa_opt.rewrite.syntax.outline import STRING_OR_COMMENT, parse, syntax_error

# Lets indented definitions parse as they stand. Dedenting them would change their multi-line strings.
INDENTED = "if __indented__"
CUT_OFF = "The reply was cut off before its end. Give only the definitions that change, and keep the diagnosis short."

_OPENING = re.compile(
    r"(?:^(?P<margin>[ \t]*)|(?<=[^`~\n])(?=```py))(?P<fence>`{3,}|~{3,})[ \t]*(?P<language>\w*)(?P<info>[^`\n]*)\n",
    re.M,
)
_PYTHON = ("python", "python3", "py", "")
_DEFINITION = re.compile(r"^\s*(?:(?:async\s+)?def\s+\w+\s*\(|class\s+\w+\s*[(:]|[A-Z_]\w*\s*=[^=])", re.M)
_PATH = re.compile(r"[^\s\"'=(){}]*(?:[/\\]|\.[A-Za-z])[^\s\"'(){}]*")
_QUOTED = re.compile(r"([\"'])(.+?)\1")
_PATCHES = ("diff", "patch")
_MOST_REPAIRS = 8


class NoEdit(EditError):
    """The reply is a diagnosis with no code, which is this error's message."""


@dataclass(frozen=True)
class Fence:
    """One fenced block, and the file that it names after its language."""

    text: str
    language: str = ""
    path: str = ""
    whole: bool = False  # it is to replace a Markdown file, and not to be merged into it

    @property
    def is_python(self) -> bool:
        return self.path.endswith(".py") if self.path else self.language in _PYTHON


@dataclass(frozen=True)
class Reading:
    fences: tuple[Fence, ...]  # in order
    reason: str

    @property
    def blocks(self) -> tuple[str, ...]:
        """Those that may be Python."""
        return tuple(fence.text for fence in self.fences if fence.is_python)


def read_reply(reply: str, also: Collection[str] = ()) -> Reading:
    """A block with no path counts only if it is Python, or in one of the languages in `also`."""
    text = without_thoughts(re.sub(r"\r\n?", "\n", reply))
    if reply.strip() and not text.strip():
        raise EditError(CUT_OFF)
    blocks: list[Fence] = []
    prose, place, patches = "", 0, 0
    while found := _OPENING.search(text, place):
        prose += text[place : found.start()]
        fence = _named(found["language"], found["info"])
        code, place = _fenced_file(text, found) if fence.path and not fence.is_python else _fenced(text, found, fence)
        if fence.language in _PATCHES:
            patches += 1
        elif fence.path or fence.is_python or fence.language in also:
            blocks.append(replace(fence, text=code))
    prose = re.sub(r"\n{3,}", "\n\n", prose + text[place:]).strip()
    if blocks:
        return Reading(tuple(blocks), prose)
    if not reply.strip():
        raise EditError("The reply is empty.")
    if _DEFINITION.search(prose) and not syntax_error(prose):
        return Reading((Fence(prose + "\n"),), "")
    if prose and not (patches or _DEFINITION.search(prose)):
        raise NoEdit(prose)
    raise EditError("The reply holds no fenced block of Python. Give whole definitions, and no diff.")


def _named(language: str, info: str) -> Fence:
    """Takes `python a/b.py`, and also `python:a/b.py`, `python title="a/b.py"` and a bare `a/b.py`."""
    if re.match(r"[./-]", info) and _PATH.match(language + info):
        language, info = "", language + info
    words = re.sub(r"^:", "", info).split()
    quoted = [found[2] for found in _QUOTED.finditer(info)]
    paths = [*filter(_PATH.search, quoted), *(found[0] for found in map(_PATH.search, words) if found)]
    path = re.sub(r"^(?:file|path):|::.*|(?::[\d-]*|,)$", "", paths[0]) if paths else ""
    if language and language.lower() in _PYTHON and not re.search(r"[/\\]|\.py$", path):  # such as a method's name
        path = ""
    return Fence("", language.lower(), path, whole=any(word.strip("()") == "whole" for word in words))


def _fenced_file(text: str, opening: re.Match[str]) -> tuple[str, int]:
    """The text of a file that is not Python, and where the reply goes on. It may hold fences of its own."""
    lines = re.compile(r"^.*$", re.M).finditer(text, opening.end())
    marks = ((line, FENCE.fullmatch(line[0])) for line in lines)
    fences = [(line, mark["info"]) for line, mark in marks if mark and mark["fence"].startswith(opening["fence"])]
    inside = False
    for place, (line, info) in enumerate(fences):
        if info or inside:
            inside = bool(info)
        elif fences[place + 1 :] and not fences[place + 1][1]:
            raise EditError("It is not clear where a file with fences inside it ends. Put it between four backticks.")
        else:
            return _unindented(text[opening.end() : line.start()], opening), line.end()
    raise EditError(CUT_OFF)


def _unindented(code: str, opening: re.Match[str]) -> str:
    return re.sub(rf"(?m)^{opening['margin'] or ''}", "", code).rstrip() + "\n"


def _fenced(text: str, opening: re.Match[str], named: Fence) -> tuple[str, int]:
    """A block's code, and where the text goes on. A fence inside a Python string closes nothing."""
    fence = rf"(?P<close>(?:^[ \t]*|(?<=[^`~\n])){opening['fence']}+[ \t]*$)"
    scans = [rf"{fence}|{STRING_OR_COMMENT}|(?P<unclosed>\"\"\"|''')"] if named.is_python else []
    scans += [] if scans and named.language else [fence]
    for scan in scans:
        tokens = re.compile(scan, re.S | re.M).finditer(text, opening.end())
        end = next((token for token in tokens if token.lastgroup in ("close", "unclosed")), None)
        if end and end["close"]:
            return _unindented(text[opening.end() : end.start()], opening), end.end()
    if re.compile(fence, re.M).search(text, opening.end()):
        raise EditError("The code has a triple-quoted string that is never closed, or the reply was cut off.")
    raise EditError(CUT_OFF)


def parsable(code: str, source: str) -> str | None:
    """The block with slips of layout fixed, or None if it is only a quotation or a sketch."""
    first_error = syntax_error(code)
    for start in (code, _first_line_indented(code)):
        fixed: str | None = start
        for _ in range(_MOST_REPAIRS):
            if fixed is None:
                break
            if not (error := syntax_error(fixed)):
                return fixed
            fixed = _fix(fixed, error)
    quoted = {line.strip() for line in code.splitlines()} <= {line.strip() for line in source.splitlines()} | {"..."}
    if quoted or not _DEFINITION.search(code) or first_error is None:
        return None
    raise EditError(f"The code does not parse: {first_error.msg}, at `{(first_error.text or '').strip()}`.")


def _first_line_indented(code: str) -> str:
    """Undoes the stripping of white space from the start of an indented block."""
    margins = re.findall(r"^([ \t]+)(?:@|def |async def )", code, re.M)
    return min(margins, key=len, default="") + code


def _fix(code: str, error: SyntaxError) -> str | None:
    """The code without this error, if it has only one reading."""
    lines, row = code.split("\n"), (error.lineno or 1) - 1
    if error.msg == "unexpected indent" and re.match(r"\s+(@|\w)", lines[row]) and _ends_whole(lines[:row]):
        lines.insert(row, f"{INDENTED}:")
    elif error.msg == "expected ':'" and re.fullmatch(r"\s*(async def|def|class) [^#]*", lines[row]):
        lines[row] = lines[row].rstrip() + ":"
    elif header := re.match(r"expected an indented block .* on line (\d+)", error.msg):
        after = range(int(header[1]), min(row + 1, len(lines)))
        spot = next((n for n in after if lines[n].lstrip().startswith("#") and is_placeholder(lines[n])), None)
        if spot is None:
            return None
        lines[spot] = lines[spot].replace("#", "...  #", 1)
    else:
        return None
    return "\n".join(lines)


def _ends_whole(lines: list[str]) -> bool:
    """Whether the lines end outside every block, so that an indented line after them belongs to none."""
    code = "\n".join(lines)
    if syntax_error(code):
        return False
    return not (body := parse(code).body) or not hasattr(body[-1], "body")
