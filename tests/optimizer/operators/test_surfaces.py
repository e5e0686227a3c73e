"""A rewrite of each surface wins in the real search.

Each scripted model is right only when its request shows the rewrite's effect, so the edit must really run.
"""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from nooa_opt.progress import Progress
from nooa_opt.records import Candidate
from nooa_opt.rewrite.syntax.changes import changes
from nooa_opt.search.evolve import evolve
from nooa_opt.settings import Settings
from nooa_opt.stats import standing
from nooa_opt.store.runs import open_run
from tests.support.model_server import cell, prompt_of, value
from tests.support.situations import fenced
from tests.support.sources import edited

SEED = '''\
from nooa import Agent, PredictStrategy, strategy


class Clerk(Agent):
    """You work out orders."""

    @strategy(PredictStrategy())
    async def total(self, order: str) -> int:
        """Give the total."""
        ...

    async def solve(self, order: str) -> int:
        return await self.total(order)
'''
TOTAL = 'async def total(self, order: str) -> int:\n    """Give the total."""\n    ...\n'
SOLVE = "async def solve(self, order: str) -> int:\n"
PREDICT = "@strategy(PredictStrategy())\n"
RESTATE = f'{PREDICT}async def restate(self, order: str) -> str:\n    """Restate it."""\n    ...\n'
TWO_STEPS = edited(
    ("self.total(order)", "self.total(await self.restate(order))"),
    ("    async def solve", re.sub(r"(?m)^(?=.)", "    ", RESTATE) + "\n    async def solve"),
    source=SEED,
)


def answering(knows):
    """A model that gets the total right when `knows(request, prompt)`."""

    def model(request):
        prompt = prompt_of(request)
        count, price = map(int, re.findall(r"(\d+) at (\d+)", prompt)[-1])
        if "Restate it." in prompt and "Give the total." not in prompt:
            return value(f"That is {count} at {price}.")
        total = count * price if knows(request, prompt) else -1
        if request.get("tools"):
            return cell("count, price = order.split(' at ')\nreturn_result(int(count) * int(price))")
        return json.dumps({"working": "...", "total": total}) if "working" in str(request) else value(total)

    return model


async def search(serve, knows, *replies, seed=SEED, **settings):
    """The best candidate, the means of its rollouts, and the seed's."""
    model, waiting = answering(knows), list(replies)
    server = serve(lambda x: model(x) if x["model"] != "reflector" else fenced(waiting.pop(0)) if waiting else "")
    Path("agent.py").write_text(seed)
    Path("orders.csv").write_text("order,expected\n" + "".join(f"{n} at 17,{n * 17}\n" for n in range(11, 23)))
    settings = {"model": ("openai/task",), "price": ("openai/task=1,4",), "operator": ("reflect",)} | settings
    settings |= {"price": (*settings["price"], "openai/reflector=1,4"), "reflector": "openai/reflector"}
    given = Settings(agent="agent.py", suite="orders.csv", api_base=server.url, holdout=0, concurrency=3, **settings)
    outcome = await evolve(given, Progress())
    with closing(open_run(None).journal) as journal:
        best = next(candidate for candidate in journal.events(Candidate) if candidate.id == outcome.best.id)
        return best, *(standing(name, journal.rollouts(name)) for name in (best.id, outcome.seed.id))


def surfaces(before, after):
    return {surface for change in changes(before, after) for surface in change.surfaces}


WINS = {
    "class docstring": (
        SEED,
        'class Clerk(Agent):\n    """Prices are per item."""\n',
        lambda request, _: "per item" in request["messages"][0]["content"],
        {"docstring"},
    ),
    "method docstring": (
        SEED,
        PREDICT + TOTAL.replace("total.", "total. Prices are per item."),
        lambda _, prompt: "per item" in prompt,
        {"docstring"},
    ),
    "return type, with its caller": (
        SEED,
        "class Worked(BaseModel):\n    working: str\n    total: int\n"
        f"{PREDICT}{TOTAL.replace('int', 'Worked')}{SOLVE}    return (await self.total(order)).total\n",
        lambda request, _: "working" in str(request["response_format"]),
        {"signature", "helper"},
    ),
    "helper": (
        SEED,
        "def spelt(self, order: str) -> str:\n    return order + ', so multiply'\n"
        f"{SOLVE}    return await self.total(self.spelt(order))\n",
        lambda _, prompt: "so multiply" in prompt,
        {"helper"},
    ),
    "split": (
        SEED,
        f"{RESTATE}{SOLVE}    return await self.total(await self.restate(order))\n",
        lambda _, prompt: "That is" in prompt,
        {"strategy", "helper"},
    ),
    "CodeAct for Predict": (SEED, "@strategy(CodeActStrategy())\n" + TOTAL, lambda *_: False, {"strategy"}),
    "verification loop": (
        SEED,
        f"{SOLVE}    for hint in ('', ' (a total is positive)'):\n"
        "        if (total := await self.total(order + hint)) > 0:\n            break\n    return total\n",
        lambda _, prompt: "is positive" in prompt,
        {"helper"},
    ),
    "context block": (
        SEED,
        f"{SOLVE}    self.context['pricing'] = 'per item'\n    return await self.total(order)\n",
        lambda _, prompt: "per item" in prompt,
        {"context"},
    ),
    "history query": (
        TWO_STEPS,
        "@strategy(PredictStrategy(), ScopedContext(events=EventQuery.current_call()))\n" + TOTAL,
        lambda _, prompt: "Restate it." not in prompt,
        {"context"},
    ),
}


@pytest.mark.parametrize("name", WINS)
async def test_a_rewrite_wins_on_score(name, serve):
    seed, reply, knows, changed = WINS[name]
    best, after, before = await search(serve, knows, reply, seed=seed, only=tuple(changed))
    assert (before.score, after.score) == (0, 1)
    assert surfaces(seed, best.source) == changed


async def test_fusing_two_methods_wins_on_cost(serve):
    reply = f"del Clerk.restate\n{SOLVE}    return await self.total(order)\n"
    best, after, before = await search(serve, lambda *_: True, reply, seed=TWO_STEPS, operator=("distil",))
    assert best.source == SEED
    assert after.score == 1
    assert after.cost_usd < before.cost_usd / 2


async def test_a_model_that_is_as_good_at_a_tenth_of_the_price_wins(serve):
    models = {"model": ("openai/task", "openai/small"), "price": ("openai/task=1,4", "openai/small=0.1,0.4")}
    best, after, before = await search(serve, lambda *_: True, operator=("tune",), **models)
    assert surfaces(SEED, best.source) == {"model"}
    assert (after.score, after.cost_usd) == (1, pytest.approx(before.cost_usd / 10, rel=0.05))


async def test_a_rewrite_that_crashes_wins_after_its_repair(serve):
    crashing, mended = (f"{SOLVE}    return await self.total(order + {hint})\n" for hint in (1, "' per item'"))
    operators = ("reflect", "repair")
    best, after, _ = await search(serve, lambda _, prompt: "per item" in prompt, crashing, mended, operator=operators)
    assert (best.operator, best.parents, after.score) == ("repair", ("c1",), 1)


async def test_a_coding_agent_wins_through_the_same_gates(serve):
    edit = {"reflector_command": "sed -i.old 's/the total/the total per item/' agent.py"}
    best, after, _ = await search(serve, lambda _, prompt: "per item" in prompt, **edit)
    assert (best.operator, after.score) == ("command", 1)
    best, _, _ = await search(serve, lambda _, prompt: "per item" in prompt, freeze=("total",), **edit)
    assert best.source == SEED
