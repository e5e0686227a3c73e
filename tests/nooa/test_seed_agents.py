"""The seed agents run on this runtime and, with NOOA_PEER_PYTHON set, on NVIDIA's nooa 0.0.10."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model_server import cell, prompt_of, value

AGENTS = Path(__file__).parents[2] / "agents"
PEER = os.environ.get("NOOA_PEER_PYTHON")

DRIVER = """
import asyncio, importlib, json, sys
import nooa.agent
nooa.agent._auto_tracing_attempted = True  # or NVIDIA's runtime looks for a trace collector
from nooa.unifiedllm.registry import get_llm_client

class World:
    level = 0
    def search(self, query, k=5): return [{"title": "Paris", "text": "Paris is in France."}]
    async def run(self, command): return {"returncode": 0, "output": "passed"}
    async def act(self, action): self.level = 1
    async def observe(self): return {"state": "WIN" if self.level else "PLAYING", "levels_completed": self.level}

url, folder, calls = sys.argv[1:]
sys.path.insert(0, folder)
llm = get_llm_client("openai/scripted", api_base=url)

async def main():
    for module, (entry, arguments) in json.loads(calls).items():
        owner, method = entry.split(".")
        agent = getattr(importlib.import_module(module), owner)(llm=llm)
        result = await getattr(agent, method)(*(World() if given == "WORLD" else given for given in arguments))
        print(json.dumps({module: getattr(result, "evidence", result)}))

asyncio.run(main())
"""
# Each agent's entry, arguments and expected result.
CALLS = {
    "arithmetic": ("Arithmetic.solve", ["What is 6 times 7?"], 42.0),
    "banking": ("Banking.classify", ["Where is my card?"], "card_arrival"),
    "capability": ("Assistant.solve", ["Add them.", [1, 2], "number"], 3),
    "inbox": ("Inbox.classify", ["Where is my parcel?"], "track_order"),
    "multihop": ("Multihop.solve", ["Which city?", "WORLD"], "Paris"),
    "player": ("Player.solve", ["WORLD"], 1),
    "research": ("Research.solve", [[{"input": [[1, 2]], "output": [[2, 1]]}], [[[3, 4]]]], [[[[4, 3]]]]),
    "terminal": ("Engineer.solve", ["Mend it.", "WORLD"], "passed"),
    "triage": ("Triage.route", ["Where is my parcel?"], "shipping"),
}
# By a phrase of the agent's system prompt.
CELLS = {
    "word problems": "return_result(6 * 7)",
    "`subject`": "return_result(sum(subject))",
    "in a corpus": "return_result(corpus.search(question)[0]['title'])",
    "unfamiliar game": "await game.act(1)\nself.remember('Action 1 wins.')\nreturn_result(None)",
    "ARC puzzles": "def transform(grid):\n    return [row[::-1] for row in grid]\nreturn_result(transform)",
    "at a terminal": "seen = await terminal.run('make')\n"
    "return_result(Report(summary='done', evidence=seen['output'], verification_command='make'))",
}
ANSWERS = {
    "online bank": "card_arrival",
    "ARC puzzles": "Mirror each row.",
    "sort the messages": "track_order",
    "online shop": "shipping",
}


def script(request):
    table, reply = (CELLS, cell) if request.get("tools") else (ANSWERS, value)
    return next(reply(text) for phrase, text in table.items() if phrase in prompt_of(request))


def check(python, names, serve):
    Path("driver.py").write_text(DRIVER)
    calls = json.dumps({name: CALLS[name][:2] for name in names})
    environment = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [python, "driver.py", serve(script).url, AGENTS, calls]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert list(map(json.loads, done.stdout.splitlines())) == [{name: CALLS[name][2]} for name in names]


def test_every_seed_agent_runs_on_this_runtime(serve):
    check(sys.executable, sorted(file.stem for file in AGENTS.glob("*.py")), serve)


@pytest.mark.slow
@pytest.mark.skipif(not PEER, reason="NOOA_PEER_PYTHON is not set")
@pytest.mark.parametrize("name", CALLS)
def test_a_seed_agent_runs_on_nvidias_runtime(serve, name):
    lacks_memory = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('nooa_memory'))"
    if name == "player" and subprocess.run([PEER, "-c", lacks_memory]).returncode:
        pytest.skip("the peer's environment lacks NVIDIA's nooa-memory")
    check(PEER, [name], serve)
