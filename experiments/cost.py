"""Makes a wasteful agent and a flawless one cheaper, on scripted models, and writes reports/cost.md.

python experiments/cost.py [--seeds N]
"""

import argparse
import csv
import os
import re
import sys
import tempfile
import textwrap
from contextlib import chdir
from pathlib import Path
from random import Random
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import nooa_opt  # noqa: E402
from tests.support import tickets  # noqa: E402
from tests.support.model_server import ModelServer, cell, prompt_of, value  # noqa: E402

SEED = '''\
from nooa import Agent


class Expenses(Agent):
    """You check expense claims."""

    async def solve(self, receipt: str) -> int:
        """Give the cents that may be claimed: quantity times price, for all but alcohol and gifts."""
        ...
'''
CLAIMABLE, BARRED = ["taxi", "lunch", "coffee", "hotel", "parking", "train"], ["wine", "beer", "flowers", "perfume"]
PARSE = "rows = [line.split() for line in receipt.splitlines()]\ncosts = {r[2]: int(r[0]) * int(r[4]) for r in rows}"
REWRITE = '''\
The model parses and adds up the receipt in the same way each time. Do that in Python, and ask only what is barred.
```python
class Expenses(Agent):
    @strategy(PredictStrategy())
    async def barred(self, items: list[str]) -> list[str]:
        """Which of these items are alcohol or gifts?"""
        ...

    async def solve(self, receipt: str) -> int:
        """The cents that may be claimed."""
{cell}
        barred = await self.barred(list(costs))
        return sum(cost for item, cost in costs.items() if item not in barred)
```
'''
TASKS, MESSAGES, BUDGET = 200, 300, 1.0
HEAD = """\
| Seed | Verdict | Test tasks | Seed's score | Pick's score | Seed's cost | Pick's cost | Cost ratio (95%) | Spent |
|---|---|---|---|---|---|---|---|---|"""


def script(request: dict[str, Any]) -> Any:
    prompt = prompt_of(request)
    if request["model"] == "reflector":
        repeated = re.search(r"same cell for \d+ tasks:\n```text\n(rows[^`]*?)\nprint", prompt, re.S)
        return REWRITE.format(cell=textwrap.indent(repeated[1], " " * 8)) if repeated else "Nothing comes to mind."
    # Its judgement has one blind spot, under either strategy, so no candidate is perfect.
    barred = [item for item in BARRED[:-1] if item in prompt]
    if not request.get("tools"):
        return value(barred if "Which of these" in prompt else 0)  # it cannot add up a receipt in its head
    turns = [
        f"{PARSE}\nprint(costs)",
        f"total = sum(cost for item, cost in costs.items() if item not in {barred})\nprint(total)",
        "return_result(total)",
    ]
    done = sum(any(turn.partition(" = ")[0] + " = " in str(x) for x in request["messages"]) for turn in turns[:2])
    return cell(turns[done])


def write_suite(random: Random) -> None:
    with Path("receipts.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["receipt", "expected"])
        for _ in range(TASKS):
            items = random.sample(CLAIMABLE, 4) + random.choices(BARRED, [4, 4, 4, 1])
            rows = [(random.randint(1, 4), item, random.randint(200, 9000)) for item in items]
            receipt = "\n".join(f"{count} x {item} @ {price}" for count, item, price in rows)
            table.writerow([receipt, sum(count * price for count, item, price in rows if item in CLAIMABLE)])


def wasteful(seed: int) -> str:
    with ModelServer(script) as server, tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("agent.py").write_text(SEED)
        write_suite(Random(seed))
        models = {"model": ["openai/task"], "reflector": "openai/reflector", "api_base": server.url}
        prices = ["openai/task=1,4", "openai/reflector=3,15"]
        result = nooa_opt.evolve("agent.py", suite="receipts.csv", price=prices, budget=BUDGET, seed=seed, **models)
        server.shutdown()
    return row(seed, result.outcome)


def flawless(seed: int) -> str:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("agent.py").write_text(tickets.ROUTER)
        with ModelServer(tickets.big_and_small(tickets.write_tickets(MESSAGES, telling=0))) as server:
            models = {"model": ["openai/big", "openai/small"], "reflector": "openai/reflector", "api_base": server.url}
            result = nooa_opt.evolve("agent.py", suite="tickets.csv", price=tickets.PRICES, seed=seed, **models)
            server.shutdown()
    return row(seed, result.outcome)


def row(seed: int, outcome: Any) -> str:
    test = next(test for test in outcome.tests if test.pick.id == outcome.best.id)
    low, high = test.cost_interval
    figures = [f"{test.seed.score:.0%}", f"{test.pick.score:.0%}", f"${test.seed.cost_usd:.6f}"]
    figures += [f"${test.pick.cost_usd:.6f}", f"{test.cost_ratio:.3f} ({low:.3f} to {high:.3f})"]
    return f"| {seed} | {outcome.verdict} | {test.pick.tasks} | {' | '.join(figures)} | ${outcome.spent_usd:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = parser.parse_args().seeds
    os.environ["OPENAI_API_KEY"] = "unused"
    first, second = ("\n".join([HEAD, *map(measure, range(seeds))]) for measure in (wasteful, flawless))
    page = f"""\
# Cutting an agent's cost

**All models are scripted.** This shows that the search notices the waste, applies the rewrite and confirms
the saving. It does not show that a real reflector would write that rewrite.

## A CodeAct agent that repeats itself

The seed totals what may be claimed from a receipt, in three CodeAct turns. The scripted reflector gives its one rewrite
only when `distil` shows it the cell that is repeated across tasks: it moves that cell into Python, and leaves the model
one Predict call for the judgement. The scripted task model errs on one item under either strategy.

Each run has {TASKS} made-up receipts, ${BUDGET:.0f} and default settings. The runtime's real requests are
priced at $1 and $4 a million tokens in and out, at four characters to a token, without tool definitions and schemas.
Scores and costs are from the held-out test, and costs are per task. The target is no worse at half the cost or less.

{first}

## A flawless agent, five times cheaper

The seed routes {MESSAGES} made-up messages, and is always right. A second model costs an eighth as much, and needs one
more sentence to be right too. The scripted reflector writes that sentence only when it is shown the dearer model's
trace. Both models are given with `--model`, and all settings are the defaults. The target is the verdict `cheaper`.

{second}

Made by `python experiments/cost.py --seeds {seeds}`.
"""
    (ROOT / "reports").mkdir(exist_ok=True)
    (ROOT / "reports" / "cost.md").write_text(page)
    print(page)


if __name__ == "__main__":
    main()
