"""Banking77: a bank's customer messages, each with one of 77 intents.

By Casanueva et al. (2020) at PolyAI, CC BY 4.0.
"""

from pathlib import Path

from nooa_tasks.builtin.downloads import Source, rows_with
from nooa_tasks.suite import Split, Suite, Task

SOURCE = Source(
    "banking77",
    "PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data",
    {
        "train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
        "test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
    },
)


def load(data_dir: Path | None) -> Suite:
    train, test = (SOURCE.file(name, data_dir) for name in ("train.csv", "test.csv"))
    return Suite("banking77", _tasks(train, "search") + _tasks(test, "test"), private_paths=(str(train), str(test)))


def _tasks(file: Path, split: Split) -> list[Task]:
    rows = rows_with(file, "category", "text")
    return [Task("", {"text": row.cells["text"]}, row.cells["category"], split, place=row.place) for row in rows]
