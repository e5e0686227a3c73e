"""Measures how the optimizer's memory and time grow with rollouts and traces, and writes reports/growth.md."""

import argparse
import random
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bench_rollouts import AGENT, MACHINE, empty_project, publish

from nooa_opt.store.runs import open_run
from tests.support.model_server import ModelServer, prompt_of, value

THOUGHT_BYTES = {"small": 0, "100 kB": 100_000}
COMMANDS = ("eval", "evolve", "evolve --resume")
MORE = 20  # rollouts that a resumed run may add


class Figures(NamedTuple):
    rollouts: int
    megabytes: float
    seconds: float


class Model(ModelServer):
    """Routes half of the messages rightly, after `size` bytes of thought. As the reflector, it changes a word."""

    def __init__(self, size: int) -> None:
        super().__init__(self._reply)
        self._size = size

    def _reply(self, request: dict) -> dict | str:
        self.requests.clear()
        draw = random.Random(prompt_of(request))
        if request["model"] == "reflector":
            reworded = AGENT.read_text().replace("right team", f"right team ({draw.random():.6f})")
            return f"Reworded.\n```python\n{reworded}```"
        answer = value(draw.choice(["billing", "shipping"]))
        return {"content": answer, "reasoning_content": draw.randbytes(self._size // 2).hex()}


def run(*arguments: object) -> tuple[float, float]:
    """The peak megabytes of the command's own process, and its seconds."""
    started, kibibytes = time.monotonic(), 0
    command = [sys.executable, "-m", "nooa_opt", *map(str, arguments)]
    with Path("log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        while process.poll() is None:
            if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                kibibytes = int(peak[1])
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(Path("log").read_text())
    return kibibytes * 1024 / 1e6, time.monotonic() - started


def evolved(*arguments: object) -> Figures:
    megabytes, seconds = run("evolve", *arguments)
    with closing(open_run().journal) as journal:
        return Figures(journal.rollout_count(), megabytes, seconds)


def measure(model: Model, rollouts: int) -> dict[str, Figures]:
    common = [AGENT, "--suite", "suite.jsonl", "--holdout", 0, "--budget", 1e6, *model.options()]
    with empty_project():
        evaluated = Figures(rollouts, *run("eval", *common, "--limit", rollouts))
        first = evolved(*common, "--max-rollouts", rollouts)
        resumed = evolved("--resume", "--max-rollouts", first.rollouts + MORE)
    return dict(zip(COMMANDS, (evaluated, first, resumed), strict=True))


def row(command: str, traces: str, few: Figures, many: Figures) -> str:
    cells = [
        f"`{command}`",
        traces,
        f"{few.rollouts:,} / {many.rollouts:,}",
        f"{few.megabytes:.0f} / {many.megabytes:.0f}",
        f"{(many.megabytes - few.megabytes) * 1000 / (many.rollouts - few.rollouts):.1f}",
        f"{few.seconds:.1f} / {many.seconds:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollouts", type=int, default=120, help="of the smaller runs; the larger have ten times that")
    count, rows = parser.parse_args().rollouts, []
    for traces, size in THOUGHT_BYTES.items():
        with Model(size) as model:
            few, many = measure(model, count), measure(model, 10 * count)
            model.shutdown()
        rows += [row(command, traces, few[command], many[command]) for command in COMMANDS]
    publish(
        "growth.md",
        [
            "# Growth with rollouts and traces",
            "",
            f"Scripted model, on {MACHINE}. Made by `python experiments/growth.py`.",
            "",
            "Each pair is for a run and for one that is allowed ten times the rollouts. An optimizer that kept its",
            "traces in memory would take 100 kB for each further rollout in the last three rows.",
            "",
            "| Command | Traces | Rollouts | Peak MB | kB for each further rollout | Seconds |",
            "|---|---|---|---|---|---|",
            *rows,
            "",
            "Each figure is from one run of the real command on `agents/triage.py` and a suite of 5,000 tasks, with no",
            "holdout. Memory is the peak resident size (`VmHWM`) of the optimizer's own process, without its workers.",
            "Seconds are wall time from start to exit. A large trace is a reply with 100 kB of random hexadecimal",
            f"reasoning. `--resume` reopens the run in the row above it, and may add {MORE} rollouts.",
        ],
    )


if __name__ == "__main__":
    main()
