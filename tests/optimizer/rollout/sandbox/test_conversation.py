import asyncio
import json
import time

import pytest

from nooa_opt.broker.core import CallRefused
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.rollout.workers import Job
from tests.support.workers import ASKS, agent, fine, run, says, workers_for

pytestmark = pytest.mark.asyncio(loop_scope="module")

CALL = "self.llm.acall([{'role': 'user', 'content': 'hi'}])"


async def test_an_agent_that_names_no_model_gets_the_jobs(workers):
    requests = []
    result = await run(workers, ASKS, inputs={"question": "when"}, model=lambda x: requests.append(x) or fine(x))
    assert result.answer == "fine"
    assert requests[0]["model"] == "openai/task" and "when" in json.dumps(requests[0])


async def test_a_files_own_route_and_key_never_reach_the_broker(workers):
    head = "from nooa.unifiedllm import get_llm_client as get\nllm = get('own', api_base='http://x', api_key='k')"
    requests = []
    await run(workers, agent("await llm.acall([])", head), model=lambda x: requests.append(x) or fine(x))
    assert requests[0]["model"] == "own" and not {"api_base", "api_key"} & set(requests[0])


async def test_the_runtime_learns_which_models_call_tools(workers):
    source = agent("return [transport.current().calls_tools(m) for m in 'ab']", "from nooa.unifiedllm import transport")
    assert (await workers.run(Job(source, "Probe.run", {}, "a", toolless=("a",)), {}, float)).answer == [False, True]


async def test_requests_from_one_worker_overlap(workers):
    together = asyncio.Barrier(5)

    async def model(request):
        await together.wait()
        return says("ok")

    body = f"return [r.content for r in await asyncio.gather(*({CALL} for _ in range(5)))]"
    assert (await run(workers, agent(body), model=model)).answer == ["ok"] * 5


async def test_a_refusal_is_raised_inside_the_candidate_with_its_kind(workers):
    async def model(request):
        raise CallRefused("too long", "context_overflow")

    body = f"try: await {CALL}\nexcept Exception as error: return type(error).__name__, error.kind, str(error)"
    assert (await run(workers, agent(body), model=model)).answer == ["ProviderError", "context_overflow", "too long"]


async def test_any_other_handler_error_ends_the_job(workers):
    async def model(request):
        raise RunStopped("outage")

    with pytest.raises(RunStopped, match="outage"):
        await run(workers, agent(f"try: await {CALL}\nexcept BaseException: return 'swallowed'"), model=model)


async def test_a_call_that_the_candidate_abandons_is_still_finished(workers):
    finished = []

    async def model(request):
        await asyncio.sleep(0.2)
        finished.append(request)

    await run(workers, agent(f"asyncio.create_task({CALL}); await asyncio.sleep(0.05)"), model=model)
    assert len(finished) == 1


async def test_a_loop_times_out_but_waiting_on_a_provider_does_not():
    began = time.monotonic()

    async def slow(request):
        await asyncio.sleep(1)
        return await fine(request)

    async with workers_for(timeout=0.5) as workers:
        waiting = run(workers, ASKS, waited=lambda: time.monotonic() - began, model=slow)
        looped, waited = await asyncio.gather(run(workers, agent("while True: pass")), waiting)
    assert "No answer within 0.5 seconds" in looped.error and waited.answer == "fine"


@pytest.mark.parametrize(
    "line", [b"\xff\n", b"[]\n", b"[" * 9999 + b"\n", b'{"kind": "done", "number": 0, "body": {"error": 1}}\n']
)
async def test_a_forged_message_fails_that_rollout(workers, line):
    head = "import nooa_opt.rollout.worker.runtimes as r"
    result = await run(workers, agent(f"r.connect().broker.link._connection.sendall({line!r})", head))
    assert "malformed" in result.error


async def test_a_traceback_is_short_steady_and_shows_the_candidates_lines(workers):
    source = agent("raise ValueError(os.getcwd(), object(), {'a', 'b', 'c'})")
    first, second = await run(workers, source), await run(workers, source)
    assert first == second
    where, what = first.error.splitlines()
    assert where.startswith("agent.py, line 7, in run: raise ValueError(") and what.startswith("ValueError: ('.',")


async def test_arrays_and_models_come_back_as_json(workers):
    head = "import numpy, pydantic\nclass M(pydantic.BaseModel):\n    a: int"
    assert (await run(workers, agent("return numpy.eye(1), M(a=1)", head))).answer == [[[1.0]], {"a": 1}]
    draws = [await run(workers, agent("return numpy.random.rand()", head)) for _ in range(2)]
    assert draws[0].answer != draws[1].answer


@pytest.mark.parametrize(
    "ending",
    [
        "import asyncio\nasyncio.run(Probe().run())",
        "import asyncio\nasync def main():\n  await Probe().run()\nasyncio.run(main())",
    ],
)
async def test_a_model_call_at_import_names_the_line(workers, ending):
    source = ASKS + ending
    with pytest.raises(BadInput, match=rf"(?s)line {len(source.splitlines())}, .*asyncio.run.*__name__"):
        await workers.describe(source)


SEVERAL = """
from __future__ import annotations
import sqlite3
from pydantic import BaseModel
from nooa import Agent
from nooa.unifiedllm import get_llm_client

class Node(BaseModel):
    children: list[Node]

class Base(Agent, llm=get_llm_client("openai/first")):
    async def inherited(self, tree: list[Node], *rest, depth: int = 1, **more) -> Node: ...
    def _private(self): return 0

class Probe(Base):
    def __init__(self, llm, limit=3):
        super().__init__(llm=get_llm_client("openai/second"))
    def run(self, db: sqlite3.Connection = None, odd: Unknown = 0, bare=0) -> int: return 7

class Helper(Agent):
    def __init__(self, store): super().__init__()
    def help(self): return 0
"""


async def test_describe_copes_with_real_files(workers):
    description = await workers.describe(SEVERAL)
    methods = {method.name: method for method in description.methods}
    assert list(methods) == ["Base.inherited", "Base._private", "Probe.run", "Probe.inherited", "Probe._private"]
    assert description.models == ["openai/first", "openai/second"]
    assert methods["Probe.run"].parameters == {"db": {}, "odd": {}, "bare": {}}
    inherited = methods["Probe.inherited"]
    assert list(inherited.parameters) == ["tree", "depth"] and inherited.required == ("tree",)
    assert inherited.parameters["tree"]["items"] == {"$ref": "#/$defs/Node"}
    assert "Node" in inherited.parameters["tree"]["$defs"] and "Node" in inherited.returns["$defs"]
    assert (await run(workers, SEVERAL.replace("Unknown", "int"))).answer == 7


async def test_a_constructor_that_needs_arguments_is_explained(workers):
    with pytest.raises(BadInput, match="Give its store a default"):
        await workers.describe("from nooa import Agent\n" + SEVERAL[SEVERAL.index("class Helper") :])


async def test_no_call_is_made_after_a_slow_reply_has_used_up_the_time(workers):
    waits = [0.0]

    async def slow(request):
        waits.append(-1e6)  # As if this reply had taken very long, which is known only once it has come.
        return await fine(request)

    result = await run(workers, agent(f"await {CALL}\nawait {CALL}"), waited=lambda: waits[-1], model=slow)
    assert "No answer within" in result.error
    assert len(waits) == 2
