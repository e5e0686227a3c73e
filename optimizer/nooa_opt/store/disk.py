"""Writes that leave the store whole, whenever they fail."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nooa_opt.errors import RunStopped


@contextmanager
def saving(place: Path | str) -> Iterator[None]:
    """Turns a full or read-only disk into a stop that can be resumed."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise RunStopped(f"Cannot write to {place}: {error}. Make sure that the disk has room.") from error


def replace(path: Path, data: bytes, draft: Path) -> None:
    """Gives `path` all of `data` or leaves it as it was. `draft` is a file that only this writer uses."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
