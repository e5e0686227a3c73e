"""Made-up messages whose words give their team away, an agent that routes them, and scripted models for it."""

import csv
import re
from pathlib import Path
from random import Random

from tests.support.model_server import prompt_of, value

HINT = "Greetings count too."
MODELS = ["--model", "openai/big", "--model", "openai/small", "--reflector", "openai/reflector"]
PRICES = ["openai/big=8,32", "openai/small=1,4", "openai/reflector=3,15"]
MODELS += [f"--price={price}" for price in PRICES]
WORDS = {
    "billing": ["invoice", "charged", "payment", "subscription"],
    "shipping": ["parcel", "courier", "tracking", "delivery"],
    "account": ["password", "profile", "signing", "username"],
}
ROUTER = '''"""Routes messages."""

from typing import Literal

from nooa import Agent, PredictStrategy, strategy

Team = Literal["billing", "shipping", "account"]


class Triage(Agent):
    """You route messages."""

    # Called by the inbox.
    @strategy(PredictStrategy())
    async def route(self, message: str) -> Team:
        """Choose the team."""
        ...
'''


def tickets(count, telling=0.75):
    """Those that are not `telling` hold no word of their team's."""
    random = Random(0)
    for _ in range(count):
        team, noise = random.choice(list(WORDS)), "".join(random.choices("bcdfghjklmnpqrstvwxz", k=9))
        yield " ".join([*(random.sample(WORDS[team], 2) if random.random() < telling else ["hello"]), noise]), team


def write_tickets(count, **options):
    with Path("tickets.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("message", "expected"), *tickets(count, **options)])
    return dict(tickets(count, **options))


def message_of(request):
    return re.findall(r"message = '(.*)'", prompt_of(request))[-1]


def big_and_small(truth):
    """The big model is always right. The small one needs a hint, which takes the big one's trace to find."""

    def script(request):
        prompt = prompt_of(request)
        if request["model"] == "reflector":
            method = 'async def route(self, message: str) -> Team:\n        """Choose the team. ' + HINT
            edit = f'Add a hint.\n```python\nclass Triage(Agent):\n    {method}"""\n        ...\n```'
            return edit if "How the dearer agent" in prompt else "I see nothing."
        right = request["model"] == "big" or HINT in prompt or message_of(request)[-1] < "p"
        return value(
            truth[message_of(request)] if right else min({"billing", "account"} - {truth[message_of(request)]})
        )

    return script
