"""Runs the simulated search with and without provider faults, and writes reports/faults.md."""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
BUDGET = 5
FAULT_SHARES = (0.0, 0.3)


def play(yardstick: Path, seeds: int, faults: float) -> list[dict]:
    arena = [sys.executable, yardstick / "arena.py", "pipeline", str(BUDGET), f"--seeds={seeds}", f"--faults={faults}"]
    environment = os.environ | {"NOOA_OPT": shlex.join([sys.executable, "-m", "nooa_opt"])}
    output = subprocess.check_output(arena, env=environment, text=True)
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def row(faults: float, runs: list[dict]) -> str:
    scores = [run["true_score"] for run in runs]
    error = statistics.stdev(scores) / math.sqrt(len(scores))
    gap = max(abs(run["billed"] - run["reported"]["spent_usd"]) for run in runs)
    cells = [f"{faults:.0%}", f"{statistics.mean(scores):.3f} ± {error:.3f}", ", ".join(map(str, scores))]
    return f"| {' | '.join(cells)} | ${max(run['billed'] for run in runs):.4f} | ${gap:.4f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path, help="the folder that holds arena.py")
    parser.add_argument("--seeds", type=int, default=10, help="at least 2")
    options = parser.parse_args()
    page = [
        "# Searching through provider faults",
        "",
        f"A **simulation**: `nooa-opt evolve` with its defaults and ${BUDGET}, against the arena's `pipeline` world",
        "over loopback HTTP. A share of the requests gets an unbilled 429 or 500. The world scores the returned",
        "file and the server keeps the bill, so neither figure comes from the product. The order of replies",
        "differs from run to run, and so do the searches.",
        "",
        "| Faults | True score, with its standard error | By seed | Largest bill | Largest gap from `spent_usd` |",
        "|---|---|---|---|---|",
        *(row(faults, play(options.yardstick, options.seeds, faults)) for faults in FAULT_SHARES),
        "",
        f"Made by `python experiments/faults.py YARDSTICK --seeds {options.seeds}`.",
    ]
    (ROOT / "reports").mkdir(exist_ok=True)
    (ROOT / "reports" / "faults.md").write_text("\n".join(page) + "\n")


if __name__ == "__main__":
    main()
