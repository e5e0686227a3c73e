"""A row, and how its columns are named."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from nooa_tasks.suite import SuiteError


class Row(NamedTuple):
    place: str  # as in "cases.csv, row 3"
    cells: dict[str, Any]  # plain JSON, by column name as typed
    part: str = ""  # the sheet or key that holds it, in a file with several
    semicolons: bool = False  # such files come from countries where 1.234 can mean 1234

    def get(self, column: str) -> Any:
        wanted = fold(column)
        return next((cell for name, cell in self.cells.items() if fold(name) == wanted), None)


@functools.lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without its case, spaces and punctuation, so that `Ticket ID` is `ticket_id`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def check_distinct(place: str, names: Iterable[str], key: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        spelling = fold(name) if fold(name) == fold(key) else name.strip().casefold()
        if spelling in seen:
            raise SuiteError(f"{place}: the columns {seen[spelling]!r} and {name!r} have one name. Rename either.")
        seen[spelling] = name


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SuiteError(f"{path}, line {line} is not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:
        raise SuiteError(f"{path} is not UTF-8 text: it holds zero bytes. Save the file as UTF-8.")
    return text
