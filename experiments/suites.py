"""Times reading, converting and splitting a user's suite in each format, and writes reports/suites.md.

python experiments/suites.py
"""

import csv
import json
import multiprocessing
import os
import platform
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from nooa_opt.rollout.run_setup import collector_paused
from nooa_tasks import Signature, Suite
from nooa_tasks.binding.fit import bind
from nooa_tasks.identity import digest_of
from nooa_tasks.loading.catalogue import load_suite
from nooa_tasks.splits import split

REPORT = Path(__file__).resolve().parents[1] / "reports" / "suites.md"
SIZES = (10_000, 100_000)
FORMATS = ("csv", "jsonl", "json", "parquet", "xlsx")
LABELS = [f"team_{number}" for number in range(20)]
PARAMETERS = {"message": {"type": "string"}, "amount": {"type": "number"}}
ENTRY = Signature("Agent", "solve", PARAMETERS, tuple(PARAMETERS), {"enum": LABELS})


def write(path: Path, size: int) -> None:
    import openpyxl
    import pyarrow.parquet

    draw = random.Random(0)
    rows = [
        {
            "message": " ".join(f"word{draw.randrange(5000)}" for _ in range(15)),
            "amount": draw.randrange(10**6) / 100,
            "expected": draw.choice(LABELS),
        }
        for _ in range(size)
    ]
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(grid)
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for cells in grid:
            sheet.append(cells)
        book.save(path)
    else:
        path.write_text(json.dumps(rows) if path.suffix == ".json" else "\n".join(map(json.dumps, rows)))


@collector_paused()
def start(path: Path) -> Suite:
    suite, _ = bind(load_suite(str(path)), [ENTRY])
    split(suite.tasks, 0.25, 0)
    digest_of(suite)
    return suite


def measure(path: Path) -> str:
    started = time.process_time()
    start(path)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{time.process_time() - started:.2f} s, {megabytes:.0f} MB"


def main() -> None:
    lines = [f"| Format | {' | '.join(f'{size:,} rows' for size in SIZES)} |", "|---" * (len(SIZES) + 1) + "|"]
    spawning = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as fresh:
        for extension in FORMATS:
            path, figures = Path(folder, f"cases.{extension}"), []
            for size in SIZES:
                fresh.submit(write, path, size).result()
                figures.append(fresh.submit(measure, path).result())
            lines.append(f"| {extension} | {' | '.join(figures)} |")
    method = (
        "CPU time and peak memory to read a file, convert its cells, name its tasks, split them and take the digest,\n"
        "each in a fresh process. Rows are made up: a 15-word message, a number and one of 20 labels.\n"
        f"Made by `python experiments/suites.py` on {os.cpu_count()} {platform.machine()} cores,"
        f" Python {platform.python_version()}."
    )
    REPORT.parent.mkdir(exist_ok=True)
    REPORT.write_text("\n".join(["# Starting a suite", "", method, "", *lines, ""]))
    print(REPORT.read_text())


if __name__ == "__main__":
    main()
