"""Measures the CPU time and the memory that a confined rollout takes, and writes reports/rollouts.md."""

import argparse
import asyncio
import json
import resource
import statistics
import subprocess
import time
from typing import Any

import psutil
from bench_rollouts import (
    AGENT,
    MACHINE,
    ROOT,
    Model,
    children_cpu,
    empty_project,
    fork_servers,
    own_cpu,
    publish,
    rollouts,
    write_package,
)

IN_FLIGHT = 128
FILES, ROUNDS, EACH = 200, 5, 150
RESULTS = ROOT / "reports" / "results" / "rollouts.json"
FRESH = """
import asyncio, sys
import nooa.agent
from nooa.unifiedllm import get_llm_client
nooa.agent._auto_tracing_attempted = True
sys.path.append(sys.argv[1])
from triage import Triage
llm = get_llm_client("openai/task", api_base=sys.argv[2], api_key="dummy")
assert asyncio.run(Triage(llm=llm).route("I was charged twice for order 1.")) == "billing"
"""


async def cpu_ms(model: Model, count: int, **options: Any) -> list[float]:
    """For one rollout, in the optimizer, the fork server and the worker."""
    async with rollouts(model, **options) as run:
        await run(8, 8)
        (server,) = fork_servers()
        before = time.process_time(), own_cpu(server), children_cpu(server)
        await run(count, 8)
        after = time.process_time(), own_cpu(server), children_cpu(server)
    return [(end - start) * 1000 / count for start, end in zip(before, after, strict=True)]


async def memory_mb(model: Model) -> float:
    async with rollouts(model) as run:
        running = asyncio.create_task(run(IN_FLIGHT, IN_FLIGHT))
        await model.hold(IN_FLIGHT)
        (server,) = fork_servers()
        total = sum(process.memory_full_info().pss for process in (psutil.Process(), server, *server.children()))
        model.open.set()
        await running
    return total / 1e6


def fresh_ms(model: Model, python: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    variables = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
    subprocess.run([python, "-c", FRESH, str(AGENT.parent), model.url], env=variables, check=True)
    return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1000


def row(name: str, parts: list[float]) -> str:
    return f"| {name} | {' | '.join(f'{part:.1f}' for part in parts)} | **{sum(parts):.1f}** |"


def machine() -> str:
    """Other work raises CPU time too, through the caches."""
    cores, load = len(psutil.Process().cpu_affinity()), psutil.getloadavg()[0]
    return f"{MACHINE}, using {cores} of the cores at a load of {load:.1f}"


def measure_one_file(model: Model, peer: str | None) -> dict[str, Any]:
    memory = asyncio.run(memory_mb(model))
    rows = {f"Confined, {count:,} rollouts": asyncio.run(cpu_ms(model, count)) for count in (100, 1000)}
    if peer:
        rows["Confined, on NVIDIA's runtime (`--python`)"] = asyncio.run(cpu_ms(model, 40, python=peer))
    fresh = peer and statistics.median(fresh_ms(model, peer) for _ in range(5))
    return {"machine": machine(), "memory_mb": memory, "cpu_ms": rows, "fresh_ms": fresh}


def measure_projects(model: Model) -> dict[str, Any]:
    """The cases take turns, so that a change in the machine's load falls on all alike."""
    some, every = write_package("some", FILES, 20), write_package("every", FILES, FILES)
    cases: dict[str, dict[str, Any]] = {
        "One file": {},
        "200 files, all editable, 20 imported": {"agent": some, "edit": ("src/some",)},
        "200 files, all imported, none editable": {"agent": every},
        "200 files, all imported and editable": {"agent": every, "edit": ("src/every",)},
        "The same, with one module rewritten": {
            "agent": every,
            "edit": ("src/every",),
            "changed": "src/every/part5.py",
        },
    }
    rounds = [{name: asyncio.run(cpu_ms(model, EACH, **case)) for name, case in cases.items()} for _ in range(ROUNDS)]
    return {"machine": machine(), "cpu_ms": {name: [one[name] for one in rounds] for name in cases}}


def one_file_section(results: dict[str, Any]) -> list[str]:
    many, fresh = sum(results["cpu_ms"]["Confined, 1,000 rollouts"]), results["fresh_ms"]
    memory = results["memory_mb"]
    rows = [row(name, parts) for name, parts in results["cpu_ms"].items()]
    beside = "NVIDIA's runtime was not measured: give `--peer`."
    if fresh:
        rows.append(f"| A fresh, unconfined process on NVIDIA's runtime (median of 5) | | | | **{fresh:,.0f}** |")
        beside = f"The fresh process takes **{fresh / many:.0f} times** as much (target: 50)."
    return [
        f"Scripted model, on {results['machine']}. Made by `python experiments/rollouts.py --peer PYTHON`.",
        "The raw results are in [results/rollouts.json](results/rollouts.json).",
        "",
        f"A confined one-call rollout takes **{many:.1f} ms** of CPU in all (target: 25). {beside}",
        f"{IN_FLIGHT} rollouts in flight take **{memory:,.0f} MB** of proportional memory (target: 2,000).",
        "",
        "| Milliseconds of CPU for one rollout | Optimizer | Fork server | Worker | All |",
        "|---|---|---|---|---|",
        *rows,
        "",
        "Each rollout runs `agents/triage.py` on a new task, eight at a time. It is forked and confined, makes one",
        "metered HTTP call to loopback, and is scored and written to a journal on disk. CPU time is user plus",
        "system time, without the scripted model's and without the run's start. Memory is the summed PSS of the",
        "optimizer, the fork server and the workers, read while every worker waits for the model.",
    ]


def projects_section(results: dict[str, Any]) -> list[str]:
    rows, base = [], list(map(sum, results["cpu_ms"]["One file"]))
    for name, rounds in results["cpu_ms"].items():
        ratios = [sum(parts) / one for parts, one in zip(rounds, base, strict=True)]
        middle = [statistics.median(part) for part in zip(*rounds, strict=True)]
        rows.append(f"{row(name, middle)} {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |")
    return [
        "## A project of 200 files",
        "",
        "The target is at most 1.5 times the CPU of one file.",
        "",
        "| Milliseconds of CPU for one rollout | Optimizer | Fork server | Worker | All | Times one file (range) |",
        "|---|---|---|---|---|---|",
        *rows,
        "",
        f"Scripted model, on {results['machine']}. Medians of {ROUNDS} rounds of {EACH} rollouts of the same agent, in",
        "a package whose modules each define a class and three functions. A candidate's files are written once, and",
        "modules are compiled once. Every rollout runs the top level of each module that it imports, so modules that",
        "do more there, such as defining pydantic models, cost more.",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="an interpreter that has NVIDIA's nooa 0.0.10")
    parser.add_argument("--only", choices=["one_file", "projects"], help="keep the other part's stored results")
    given, model = parser.parse_args(), Model()
    results = json.loads(RESULTS.read_text()) if given.only else {}
    with empty_project():
        if given.only != "projects":
            results["one_file"] = measure_one_file(model, given.peer)
        if given.only != "one_file":
            results["projects"] = measure_projects(model)
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    sections = [*one_file_section(results["one_file"]), "", *projects_section(results["projects"])]
    publish("rollouts.md", ["# The cost of a rollout", "", *sections])


if __name__ == "__main__":
    main()
