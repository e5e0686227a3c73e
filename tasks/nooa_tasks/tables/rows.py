"""A row, and how its columns are named."""

import functools
import io
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from nooa_tasks.suite import SuiteError

EXCEL_ENCODING = "windows-1252"


class Row(NamedTuple):
    place: str  # as in "cases.csv, row 3"
    cells: dict[str, Any]  # plain JSON, by column name as typed
    part: str = ""  # the sheet or key that holds it, in a file with several
    semicolons: bool = False  # such files come from countries where 1.234 can mean 1234
    encoding: str = "utf-8"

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
            raise SuiteError(f"{place}: the columns {seen[spelling]!r} and {name!r} have the same name. Rename one.")
        seen[spelling] = name


def read_text(path: Path, *others: str) -> tuple[str, str]:
    """The text and its encoding, which is that of its byte order mark, or UTF-8, or else one of `others`."""
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(path.read_bytes() or b" ", user_encodings=["utf-8", *others])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    if "\0" in text or decoded.contains_replacement_characters or not encoding.startswith(("utf", *others)):
        raise SuiteError(f"{path} is not UTF-8 text, nor UTF-16 with a byte order mark. Save the file as UTF-8.")
    return io.StringIO(text, newline=None).read(), encoding
