"""Support messages of an online shop, to be routed to one of eight teams. Model-written and model-labelled."""

import csv
from pathlib import Path

from nooa_tasks.suite import Suite, Task


def load() -> Suite:
    return read_messages(Path(__file__).with_suffix(".csv"), "ticket")


def read_messages(path: Path, noun: str) -> Suite:
    with path.open(encoding="utf-8", newline="") as file:
        tasks = [
            Task(f"{noun}-{number}", {"message": row["message"]}, row["expected"])
            for number, row in enumerate(csv.DictReader(file), 1)
        ]
    return Suite(path.stem, tasks, private_paths=(str(path),))
