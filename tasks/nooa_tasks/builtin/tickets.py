"""Support messages of an online shop, to be routed to one of eight teams. Model-written and model-labelled."""

import csv
from pathlib import Path

from nooa_tasks.suite import Suite, Task

MESSAGES = Path(__file__).with_suffix(".csv")


def load() -> Suite:
    with MESSAGES.open(encoding="utf-8", newline="") as file:
        tasks = [
            Task(f"ticket-{number}", {"message": row["message"]}, row["expected"])
            for number, row in enumerate(csv.DictReader(file), 1)
        ]
    return Suite("tickets", tasks, private_paths=(str(MESSAGES),))
