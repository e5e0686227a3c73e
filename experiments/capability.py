"""Measures a real model's pass rate on the capability suite, and writes reports/capability.md."""

import argparse
import os
import platform
import shlex
import sys
import time
from pathlib import Path

import nooa_opt
from nooa_opt.records import Rollout
from nooa_tasks.builtin import capability

ROOT = Path(__file__).parents[1]


def passed(rollouts: list[Rollout]) -> str:
    return f"{sum(rollout.score == 1 for rollout in rollouts)} of {len(rollouts)}"


def table(rollouts: list[Rollout]) -> list[str]:
    tasks = {task.id: task for task in capability.load().tasks}
    groups = {kind: [r for r in rollouts if tasks[r.task].kind == kind] for kind in capability.KINDS}
    lines = ["| Kind | Passed | Stress tests among them | Ended without an answer |", "|---|---|---|---|"]
    for kind, group in (groups | {"**All**": rollouts}).items():
        stress = [rollout for rollout in group if capability.is_stress(tasks[rollout.task])]
        lines.append(f"| {kind} | {passed(group)} | {passed(stress)} | {sum(r.crashed for r in group)} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local")
    parser.add_argument("--limit", type=int, help="run only this many of the 100 tests, drawn evenly from the kinds")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one test")
    parser.add_argument("--output", type=Path, default=ROOT / "reports" / "capability.md")
    options = parser.parse_args()

    started = time.monotonic()
    evaluation = nooa_opt.evaluate(
        ROOT / "agents" / "capability.py",
        suite="capability",
        model=[options.model],
        limit=options.limit,
        timeout=options.timeout,
    )
    rollouts, minutes = evaluation.results, (time.monotonic() - started) / 60
    low, high = evaluation.standing.interval
    page = [
        "# Capability suite",
        "",
        f"Real model: `{options.model}`, with `agents/capability.py` as it is, and one sample of each test.",
        f"It passed **{passed(rollouts)}** ({evaluation.score:.0%}; 95% interval {low:.0%} to {high:.0%}).",
        "",
        *table(rollouts),
        "",
        f"The tests took {sum(r.calls for r in rollouts):,} model calls, {sum(r.tokens for r in rollouts):,} tokens "
        f"and {minutes:.0f} minutes on {os.cpu_count()} {platform.machine()} cores.",
        "They are [our own](../docs/environments.md), so the rate does not compare with the NOOA paper's.",
        "",
        f"Command: `{shlex.join(['python', 'experiments/capability.py', *sys.argv[1:]])}`",
    ]
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text("\n".join(page) + "\n", encoding="utf-8")
    print(*page, sep="\n")


if __name__ == "__main__":
    main()
