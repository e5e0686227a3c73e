import pytest

from nooa import Agent, PredictStrategy, print_prompt, strategy
from tests.support.model_server import value
from tests.support.replies import result


class Porter(Agent):
    """You work at {self.door}."""

    door: str = "Gate 4"

    @strategy(PredictStrategy(), {"tone": "Be kind."})
    async def greet(self, name: str) -> int:
        """Greet the visitor."""
        ...

    async def count(self, name: str) -> int:
        """Count their bags."""
        ...

    async def lock(self) -> int:
        """Lock up."""
        self.door = "locked"
        ...

    def plain(self):
        pass


@pytest.mark.parametrize(("name", "reply"), [("greet", value(1)), ("count", result(1))])
async def test_the_printed_prompt_is_the_one_that_is_sent(model, capsys, name, reply):
    agent = Porter(llm=model(reply))
    await print_prompt(getattr(agent, name), "Ada")
    assert (agent.llm.requests, agent.events.keys()) == ([], [])
    await getattr(agent, name)("Ada")
    sent = "\n\n".join(f"--- {each['role']} ---\n{each['content']}" for each in agent.llm.requests[0]["messages"])
    assert capsys.readouterr().out.startswith(sent + "\n\n--- ")


async def test_statements_before_the_ellipsis_are_shown_and_not_run(model, capsys):
    agent = Porter(llm=model())
    await print_prompt(agent.lock)
    assert (agent.door, "locked" in capsys.readouterr().out) == ("Gate 4", True)
    for wrong in (agent.plain, Porter.lock):
        with pytest.raises(TypeError, match="a method that a model runs"):
            await print_prompt(wrong)
