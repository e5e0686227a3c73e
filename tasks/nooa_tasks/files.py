"""Reads tasks from users' files."""

import csv
import json
from pathlib import Path

from nooa_tasks.suite import SuiteError, Task


def read_tasks(path: Path, expected: str) -> list[Task]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file)) if path.suffix == ".csv" else [json.loads(x) for x in file if x.strip()]
    if not rows or any(expected not in row for row in rows):
        raise SuiteError(f"{path} needs rows with the column {expected!r}. Name another with --expected.")
    return [
        Task(f"row-{number}", {key: cell for key, cell in row.items() if key != expected}, row[expected])
        for number, row in enumerate(rows, 1)
    ]
