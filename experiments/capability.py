"""Runs the whole capability suite on one model, and writes reports/capability.md for all that have been run.

    python experiments/capability.py NAME --model MODEL [--url URL] [--turns N] [--max-tokens N] [--max-chars N]

Each test is saved as it ends, so the same command continues a run that was cut. With no NAME, only the report is made.
"""

import argparse
import asyncio
import json
from pathlib import Path
from random import Random

from nooa_opt.broker.core import Broker
from nooa_opt.records import SEED, Candidate
from nooa_opt.report.words import percent_range
from nooa_opt.rollout.run_setup import open_setup
from nooa_opt.rollout.runner import Runner
from nooa_opt.settings import Settings
from nooa_opt.stats import score_interval
from nooa_opt.store.journal import Journal
from nooa_tasks.builtin import capability

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "reports/results/capability.jsonl"
TURNS = 12  # as in the agent's file
NO_HURRY = 6 * 3600  # seconds for a test. Turns and tokens bound it, so that results do not depend on the machine
TASKS = {task.id: task for task in capability.load().tasks}

PAGE = """\
# Capability suite

**Real models**, with `agents/capability.py` and one sample of each of the {count} tests. The tests are
[our own](../docs/environments.md), so the rates do not compare with the NOOA paper's 97.9% on its tests.

{totals}

{kinds}

A run's limits are part of its result: a test that needs more turns, or a longer reply, fails. The longest trail of
notes takes seven looks. A model behind `--url` is reached on loopback, and that server counts its tokens.
The frontier model could see its replies to earlier tests, so tests of one kind are not independent. No hosted provider
has been run.

The 3B is too small for most of these tests.

Made by `python experiments/capability.py NAME --model MODEL`, with the options above, from
[the raw results](results/capability.jsonl).
"""


def saved():
    return list(map(json.loads, RESULTS.read_text().splitlines())) if RESULTS.exists() else []


def limited(source, turns, max_tokens, max_chars):
    """The agent's file, with limits that make a slow model's run affordable."""
    edits = {f"max_iterations={TURNS}": f"max_iterations={turns}, max_tokens={max_tokens}"}
    if max_chars:
        shown = {"max_string": max_chars, "max_length": 10, "max_depth": 4}
        capture = {"max_stdout": max_chars, "max_stderr": max_chars, "max_error": max_chars}
        limits = {"capture": capture, "prefill_format": shown, "event_format": shown}
        edits["import CodeActConfig"] = "import CodeActConfig, TruncationConfig"
        edits["(Agent):"] = f"(Agent, truncation=TruncationConfig(**{limits})):"
    for old, new in edits.items():
        assert source.count(old) == 1, f"The agent's file no longer holds {old!r} once."
        source = source.replace(old, new)
    return source


async def run(given):
    limits = {"turns": given.turns, "max_tokens": given.max_tokens, "max_chars": given.max_chars}
    setup = {"name": given.name, "model": given.model, "limits": limits}
    earlier = [row for row in saved() if row["name"] == given.name]
    if any(row | setup != row for row in earlier):
        raise SystemExit(f"{given.name!r} was run with another model or other limits. Use those, or another name.")
    done = {row["test"] for row in earlier}
    # Shuffled, so that a run that is cut is a fair sample.
    waiting = [test for test in Random(0).sample(list(TASKS), len(TASKS)) if test not in done]
    settings = Settings(
        agent=str(ROOT / "agents/capability.py"),
        suite="capability",
        model=(given.model,),
        api_base=given.url,
        price=(f"{given.model}=0,0",) if given.url else (),
        concurrency=given.concurrency,
        timeout=NO_HURRY,
    )
    async with open_setup(settings) as setup:
        runner = Runner(setup.suite, setup.entry, setup.workers, Broker(setup.models, Journal(":memory:"), settings))
        agent = Candidate(SEED, limited(setup.source, **limits))
        tasks = {task.id: task for task in setup.suite.tasks}

        async def work():
            while waiting:
                rollout, _ = await runner.run(agent, tasks[waiting.pop()])
                row = {"test": rollout.task, "passed": rollout.score == 1, "crashed": rollout.crashed}
                row |= {"calls": rollout.calls, "tokens": rollout.tokens}
                with RESULTS.open("a") as file:
                    print(json.dumps(setup | row), file=file)
                print(*row.values(), rollout.feedback.strip().rpartition("\n")[2][:200], flush=True)

        await asyncio.gather(*(work() for _ in range(given.concurrency)))


def passed(rows):
    return f"{sum(row['passed'] for row in rows)} of {len(rows)}"


def table(head, rows):
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in [head, ["---"] * len(head), *rows])


def totals(rows):
    scores = [float(row["passed"]) for row in rows]
    limits = [f"--{name.replace('_', '-')} {value}" for name, value in rows[0]["limits"].items() if value]
    return {
        "Passed": f"**{passed(rows)}**" + ("" if len(rows) == len(TASKS) else " (unfinished)"),
        "95% interval": percent_range(score_interval(scores)),
        "Stress tests among them": passed([row for row in rows if capability.is_stress(TASKS[row["test"]])]),
        "Ended without an answer": sum(row["crashed"] for row in rows),
        "Model calls": f"{sum(row['calls'] for row in rows):,}",
        "Tokens": f"{sum(row['tokens'] for row in rows):,}",
        "Options": f"`{' '.join(['--model', rows[0]['model'], *limits])}`",
    }


def report():
    runs = {}
    for row in saved():
        runs.setdefault(row["name"], []).append(row)
    if not runs:
        raise SystemExit("No model has been run yet.")
    columns = list(map(totals, runs.values()))
    figures = [[figure, *(column[figure] for column in columns)] for figure in columns[0]]
    kinds = [
        [kind, *(passed([row for row in rows if TASKS[row["test"]].kind == kind]) for rows in runs.values())]
        for kind in capability.KINDS
    ]
    page = PAGE.format(count=len(TASKS), totals=table(["", *runs], figures), kinds=table(["Kind", *runs], kinds))
    (ROOT / "reports/capability.md").write_text(page, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", nargs="?", help="the heading of this run's column")
    parser.add_argument("--model", default="local/3B")
    parser.add_argument("--url", help="an OpenAI-compatible server, for a model named openai/NAME")
    parser.add_argument("--concurrency", type=int, default=8, help="tests in flight")
    parser.add_argument("--turns", type=int, default=TURNS)
    parser.add_argument("--max-tokens", type=int, help="of one reply")
    parser.add_argument("--max-chars", type=int, help="of a cell's output or a text's preview. Lists show ten items")
    given = parser.parse_args()
    if given.name:
        asyncio.run(run(given))
    report()


if __name__ == "__main__":
    main()
