"""A tiny job with a scripted model, which routes parcels rightly only once its prompt has the rule."""

from pathlib import Path

from tests.support.model_server import prompt_of, value

RULE = "Anything about a parcel goes to shipping."
AGENT = '''from typing import Literal

from nooa import Agent, PredictStrategy, strategy


class Router(Agent):
    """You route customers' messages."""  # naïve, but it works

    @strategy(PredictStrategy())
    async def route(self, message: str) -> Literal["billing", "shipping"]:
        """Choose a team."""
        ...
'''
BETTER = AGENT.replace("Choose a team.", f"Choose a team. {RULE}")


def cases(rows):
    return "".join(f"where is box {n},shipping\n" if n % 4 else f"invoice {n} is wrong,billing\n" for n in range(rows))


def write_files(rows=48, agent=AGENT):
    Path("cases.csv").write_text("message,expected\n" + cases(rows))
    Path("agent.py").write_bytes(agent.encode())


def model(request):
    if request["model"] == "reflector":
        return f"Boxes were sent to billing.\n```python\n{BETTER}```"
    about_a_box = "where is box" in str(request["messages"][-1]["content"])
    return value("shipping" if about_a_box and RULE in prompt_of(request) else "billing")
