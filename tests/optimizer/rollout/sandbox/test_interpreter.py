"""--python. The slow tests need NOOA_PEER_PYTHON, an interpreter that has NVIDIA's nooa."""

import json
import os
import venv

import pytest

from nooa_opt.broker.core import CallRefused
from nooa_opt.errors import BadInput
from nooa_opt.installation import runtime_clash
from tests.support.model_server import cell, value
from tests.support.workers import ASKS, agent, fine, run, workers_for, write

PEER = os.environ.get("NOOA_PEER_PYTHON")
needs_peer = pytest.mark.skipif(not PEER, reason="NOOA_PEER_PYTHON is not set")
CODES = '''
from nooa import Agent
from nooa.unifiedllm.registry import get_llm_client

class Probe(Agent, llm=get_llm_client("openai/own", api_base="http://127.0.0.1:1/v1", api_key="dummy")):
    """You compute."""

    async def run(self, numbers: list[int]) -> int:
        """Add the numbers."""
        ...
'''


async def test_an_environment_with_no_nooa_borrows_ours_and_keeps_its_own_libraries(tmp_path):
    venv.create(".env", symlinks=True)
    site = next(tmp_path.glob(".env/lib/*/site-packages"))
    write({site / "theirs.py": "WORD = 'theirs'", site / "arckit/data/arc.json": "dummy"})
    write({site / "editable.pth": str(tmp_path / "src"), "src/linked/__init__.py": "WORD = 'linked'"})
    seed = agent("return theirs.WORD, linked.WORD", "import theirs, linked")
    async with workers_for(seed, python=".env", allow_read=(".env",)) as workers:
        assert (await run(workers, seed)).answer == ["theirs", "linked"]
        assert (await run(workers, ASKS, model=fine)).answer == "fine"
        assert (await run(workers, agent(f"open({str(site / 'arckit/data/arc.json')!r})"))).denied


async def test_an_environment_inside_the_suites_folder_stays_usable(tmp_path):
    venv.create("tasks/.venv", symlinks=True)
    write({next(tmp_path.glob("tasks/.venv/lib/*/site-packages")) / "theirs.py": "A = 1", "tasks/answer": "dummy"})
    async with workers_for(private=["tasks"], python="tasks/.venv", allow_read=(".",)) as workers:
        assert (await run(workers, agent("return theirs.A", "import theirs"))).answer == 1
        assert (await run(workers, agent("open('tasks/answer')"))).denied


async def test_a_program_that_is_no_python_is_refused():
    with pytest.raises(BadInput, match=r"Workers cannot start in .*false"):
        async with workers_for(python="false"):
            pass


async def test_two_distributions_of_nooa_are_explained(tmp_path, monkeypatch):
    assert runtime_clash() is None
    write({"site/nooa-0.0.10.dist-info/METADATA": "Name: nooa\nVersion: 0.0.10\n"})
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert "nooa 0.0.10" in runtime_clash() and "--python" in runtime_clash()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    with pytest.raises(BadInput, match="both installed"):
        async with workers_for():
            pass


@pytest.mark.slow
@needs_peer
async def test_nvidias_runtime_is_confined_and_brokered(tmp_path):
    write({"answers.csv": "dummy"})
    requests = []

    async def codes(request):
        requests.append(request)
        code = (
            "print(len(numbers))" if len(request["messages"]) <= len(requests[0]["messages"]) else "return sum(numbers)"
        )
        return {"message": {"role": "assistant", **cell(code)}, "finish_reason": "tool_calls", "usage": None}

    async def refuses(request):
        raise CallRefused("That model is not allowed.")

    async with workers_for(python=PEER) as workers:
        assert (await run(workers, agent("return nooa.__version__"))).answer == "0.0.10"
        description = await workers.describe(CODES)
        assert ([method.name for method in description.methods], description.models) == (["Probe.run"], ["openai/own"])
        assert (await run(workers, ASKS, model=fine)).answer == "fine"
        for _ in range(2):
            assert (await run(workers, CODES, inputs={"numbers": [1, 2]}, model=codes)).answer == 3
        assert requests[:2] == requests[2:] and "dummy" not in json.dumps(requests)
        assert "not allowed" in (await run(workers, ASKS, model=refuses)).error
        assert (await run(workers, agent(f"open({str(tmp_path / 'answers.csv')!r})"))).denied
        with pytest.raises(BadInput, match="__name__"):
            await workers.describe(ASKS + "import asyncio\nasyncio.run(Probe().run())")


@pytest.mark.slow
@needs_peer
def test_nvidias_runtime_is_metered(nooa_opt, serve):
    server = serve(lambda request: value("fine"))
    write({"agent.py": ASKS, "suite.csv": "question,expected\n" + "".join(f"q{n},fine\n" for n in range(8))})
    done = nooa_opt("eval", "agent.py", "--suite", "suite.csv", "--python", PEER, "--json", *server.options())
    figures = json.loads(done.stdout)
    assert figures["score"] == 1 and len(server.requests) == 8
    assert figures["cost_usd"] == pytest.approx(server.billed() / 8)
