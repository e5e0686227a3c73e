"""Made-up messages whose words give their team away, and an agent that routes them."""

import csv
from pathlib import Path
from random import Random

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
