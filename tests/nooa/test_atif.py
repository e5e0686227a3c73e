import json
from pathlib import Path

import pytest

from nooa import Agent, GenerationError, PredictStrategy, no_trace, strategy
from nooa.atif import atif_scope, disable_atif, enable_atif
from tests.support.model_server import Raw, cell, value
from tests.support.replies import result


class Sorter(Agent):
    """You sort post."""

    @strategy(PredictStrategy())
    async def weigh(self, letter: str) -> int:
        """Weigh it."""
        ...

    async def sort(self, letter: str) -> int:
        """Sort it."""
        ...

    @no_trace
    async def peek(self):
        return await self.weigh("private")


async def test_each_new_agent_writes_its_steps_with_their_outputs_and_no_secret(model):
    llm = model(cell("print(await self.weigh(letter))"), value(20), result(1))
    enable_atif(output_dir="out")
    try:
        agent = Sorter(llm=llm)
    finally:
        disable_atif()
    await agent.sort("dummy-key-for-tests")
    (file,) = Path("out/Sorter").iterdir()
    trajectory = json.loads(file.read_text())
    steps = trajectory["steps"]
    assert [step["source"] for step in steps] == ["system", "user", "agent"] * 2 + ["system", "agent"]
    assert steps[2]["observation"]["results"] == [{"source_call_id": "call", "content": "20"}]
    assert steps[-1]["tool_calls"][0]["arguments"] == {"result": 1}
    assert trajectory["final_metrics"]["total_prompt_tokens"] > steps[2]["metrics"]["prompt_tokens"] > 0
    assert "dummy-key" not in file.read_text()
    assert file.stat().st_mode & 0o077 == 0


async def test_a_scope_records_a_failed_call_but_no_untraced_one_and_nothing_after_it(model):
    agent = Sorter(llm=model(value(1), Raw(400), value(1)))
    with pytest.raises(GenerationError):
        async with atif_scope(agent, path="one.json"):
            await agent.peek()
            await agent.sort("a")
    await agent.weigh("b")
    assert "sort failed" in json.loads(Path("one.json").read_text())["steps"][-1]["message"]
    assert "private" not in Path("one.json").read_text()
