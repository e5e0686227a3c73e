"""Measures the CPU time and the memory that a confined rollout takes, and writes reports/rollouts.md."""

import argparse
import asyncio
import resource
import statistics
import subprocess
import time

import psutil
from bench_rollouts import AGENT, MACHINE, Model, children_cpu, empty_project, fork_servers, own_cpu, publish, rollouts

IN_FLIGHT = 128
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


async def cpu_ms(model: Model, count: int, **options: object) -> list[float]:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="an interpreter that has NVIDIA's nooa 0.0.10")
    peer, model = parser.parse_args().peer, Model()
    with empty_project():
        memory = asyncio.run(memory_mb(model))
        few, many = (asyncio.run(cpu_ms(model, count)) for count in (100, 1000))
        rows = [row("Confined, 100 rollouts", few), row("Confined, 1,000 rollouts", many)]
        beside = "NVIDIA's runtime was not measured: give `--peer`."
        if peer:
            rows.append(row("Confined, on NVIDIA's runtime (`--python`)", asyncio.run(cpu_ms(model, 40, python=peer))))
            fresh = statistics.median(fresh_ms(model, peer) for _ in range(5))
            rows.append(f"| A fresh, unconfined process on NVIDIA's runtime (median of 5) | | | | **{fresh:,.0f}** |")
            beside = f"The fresh process takes **{fresh / sum(many):.0f} times** as much (target: 50)."
    publish(
        "rollouts.md",
        [
            "# The cost of a rollout",
            "",
            f"Scripted model, on {MACHINE}. Made by `python experiments/rollouts.py --peer PYTHON`.",
            "",
            f"A confined one-call rollout takes **{sum(many):.1f} ms** of CPU in all (target: 25). {beside}",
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
        ],
    )


if __name__ == "__main__":
    main()
