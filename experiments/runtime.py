"""Measures the runtime's overhead beside NVIDIA's and as a history grows, and writes reports/runtime.md.

    python experiments/runtime.py PATH/TO/runtime_probe.py PEER_PYTHON

PEER_PYTHON is the interpreter of an environment that holds nooa==0.0.10.
"""

import asyncio
import json
import platform
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path
from statistics import median

from nooa import Agent, CodeActStrategy, EventQuery, PredictStrategy, strategy
from nooa.config import CodeActConfig
from nooa.unifiedllm import FakeLLMClient, LLMResponse

REPORT = Path(__file__).parent.parent / "reports" / "runtime.md"
RESULTS = REPORT.parent / "results" / "runtime.json"
RUNS = 3  # the probe times only two calls of some kinds, so one run is noisy
FIGURES = {
    "define_agent_cpu_ms": ("Import and define an agent, CPU ms", 0.10),
    "first_answer_cpu_ms": ("First answer, CPU ms", 0.95),
    "predict_cpu_ms": ("Predict call, CPU ms", 0.50),
    "codeact_3_turns_cpu_ms": ("CodeAct, 3 turns, CPU ms", 0.40),
    "codeact_40_turns_cpu_ms": ("CodeAct, 40 turns, CPU ms", 0.25),
    "million_items_cpu_ms": ("CodeAct over a million items, CPU ms", 0.50),
    "predict_prompt_chars": ("Prompt characters, Predict", 0.50),
    "codeact_3_turns_prompt_chars": ("Prompt characters, 3 turns", 0.50),
    "codeact_40_turns_prompt_chars": ("Prompt characters, 40 turns", 0.50),
    "peak_rss_mb": ("Peak memory, MB", None),
}
# The probe gives `openai/x` an api_base, which this runtime serves without litellm.
# This launcher closes that path.
THROUGH_LITELLM = """#!/bin/sh
exec {python} -c '
import runpy, sys
import nooa.unifiedllm.endpoint as endpoint
endpoint.serves = lambda request: False
runpy.run_path(sys.argv.pop(1), run_name="__main__")' "$@"
"""
PAGE = """\
# The runtime's overhead

The model is **scripted**: it answers at once, over loopback HTTP, so these are the costs of the runtimes alone.
Both run the same agent file in the same run, and every result is checked. Ratios are ours over NVIDIA's `nooa` 0.0.10.
Figures are medians of {runs} runs, and a target is met only if the worst run meets it.

| Figure | NVIDIA's | Ours | Ratio | Worst | Target | Met | Ours through litellm | Ratio |
|---|--:|--:|--:|--:|--:|---|--:|--:|
{rows}

"Ours" is what the probe measures as it stands. It names an OpenAI-compatible model with an `api_base`, and such a
request is posted directly, with no litellm. Other models go through litellm, so the last two columns repeat the probe
with the direct path closed. That run imports `nooa` before the clock starts, so its start-up figures have the import
time of the "Ours" column added.

## As the history grows

CPU milliseconds for one request, with a **scripted** client in the same process. Nothing is serialised or sent, so this
is the runtime's own work. The last column is what `json.dumps` then takes for the whole history.

| Earlier Predict calls on the instance | Whole history | `current_call()` | `last_n(10)` | Serialising |
|--:|--:|--:|--:|--:|
{growth}

A CodeAct turn, with its cell, takes {turns}.

Made by `python experiments/runtime.py runtime_probe.py PEER_PYTHON`, on {machine} with Python {python}, from
[the raw results](results/runtime.json).
"""


class Script(FakeLLMClient):
    """Answers Predict at once, and ends a CodeAct call after `turns` cells."""

    turns = 0

    async def acall(self, messages, tools=None, output_model=None, **options) -> LLMResponse:
        self.last_messages = messages
        if not tools:
            return await FakeLLMClient.simple_message('{"value": 1}').acall(messages)
        self.turns -= 1
        code = f"print('row', {self.turns})" if self.turns else "return_result(1)"
        return await FakeLLMClient.with_tool_call("execute_python", {"code": code}).acall(messages)


class Worker(Agent):
    @strategy(PredictStrategy())
    async def rate(self, text: str) -> int:
        """Rate the text."""
        ...

    @strategy(CodeActStrategy(CodeActConfig(max_iterations=None)))
    async def work(self) -> int:
        """Do the work."""
        ...


async def mean_ms(calls: list[Awaitable[object]]) -> float:
    start = time.process_time()
    for call in calls:
        await call
    return 1000 * (time.process_time() - start) / len(calls)


async def growth_row(earlier: int) -> str:
    script, times = Script(), []
    agent = Worker(llm=script, event_query=EventQuery.current_call())
    for _ in range(earlier):
        await agent.rate("Fine.")
    for query in (None, EventQuery.current_call(), EventQuery.last_n(10)):
        agent.event_query = query
        await agent.rate("Fine.")
        times.append(await mean_ms([agent.rate("Fine.") for _ in range(20)]))
    agent.event_query = None
    await agent.rate("Fine.")
    start = time.process_time()
    json.dumps(script.last_messages)
    times.append(1000 * (time.process_time() - start))
    return f"| {earlier:,} | {' | '.join(f'{ms:.2f}' for ms in times)} |"


async def turn_cost(turns: int) -> str:
    script = Script()
    script.turns = turns
    return f"{await mean_ms([Worker(llm=script).work()]) / turns:.2f} ms in a call of {turns} turns"


async def growth() -> dict[str, str]:
    rows = [await growth_row(earlier) for earlier in (100, 1_000, 10_000)]
    await turn_cost(2)  # the first call also builds schemas
    return {"growth": "\n".join(rows), "turns": f"{await turn_cost(40)}, and {await turn_cost(400)}"}


def measure(probe: str, peer: str) -> list[dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        launcher = Path(folder, "through-litellm")
        launcher.write_text(THROUGH_LITELLM.format(python=shlex.quote(sys.executable)))
        launcher.chmod(0o700)
        lines = subprocess.check_output([sys.executable, probe, peer, sys.executable, launcher], text=True)
    theirs, ours, indirect = map(json.loads, lines.splitlines())
    indirect["first_answer_cpu_ms"] += ours["define_agent_cpu_ms"] - indirect["define_agent_cpu_ms"]
    indirect["define_agent_cpu_ms"] = ours["define_agent_cpu_ms"]
    return [theirs, ours, indirect]


def row(name: str, runs: list[list[dict[str, float]]]) -> str:
    title, target = FIGURES[name]
    theirs, ours, indirect = (median(run[name] for run in side) for side in zip(*runs, strict=True))
    worst = max(run[1][name] / run[0][name] for run in runs)
    goal = f"{worst:.3f} | " + (f"{target:.2f} | {'yes' if worst <= target else '**no**'}" if target else " | ")
    shown = [f"{value:,.0f}" if value >= 100 else f"{value:.1f}" for value in (theirs, ours, indirect)]
    return (
        f"| {title} | {shown[0]} | {shown[1]} | {ours / theirs:.3f} | {goal} | {shown[2]} | {indirect / theirs:.3f} |"
    )


def main(probe: str, peer: str) -> None:
    raw = {"runs": [measure(probe, peer) for _ in range(RUNS)], "history": asyncio.run(growth())}
    RESULTS.write_text(json.dumps(raw) + "\n")
    rows = "\n".join(row(name, raw["runs"]) for name in FIGURES)
    machine = {"machine": platform.machine(), "python": platform.python_version()}
    page = PAGE.format(rows=rows, runs=RUNS, **raw["history"], **machine)
    REPORT.write_text(page)
    print(page)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
