"""Reads the rows of a data file, as people and programs really save them."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from nooa_tasks import limits
from nooa_tasks.suite import SuiteError
from nooa_tasks.tables.grids import read_delimited
from nooa_tasks.tables.records import read_json, read_parquet
from nooa_tasks.tables.rows import Row, fold, is_blank
from nooa_tasks.tables.workbooks import read_workbook

__all__ = ["READERS", "Row", "fold", "is_blank", "read_rows"]

READERS: dict[str, Callable[[Path, str], Iterator[Row]]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".xlsx": read_workbook,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".parquet": read_parquet,
}


def read_rows(path: Path, key: str) -> list[Row]:
    """The file's rows, without empty ones. `key` is a column's name, by which the header is told from a title."""
    reader = READERS.get(path.suffix.lower())
    if not reader:
        raise SuiteError(f"{path} is not a supported type of file. Save it as one of {', '.join(READERS)}.")
    try:
        limits.check_bytes(path, path.stat().st_size)
        rows = list(islice(reader(path, key), limits.MAX_TASKS + 1))
    except OSError as error:
        raise SuiteError(f"Cannot read {path}: {error.strerror or error}.") from error
    limits.check_count(path, len(rows))
    if not rows:
        raise SuiteError(f"{path} has no rows.")
    return rows
