"""Checks on a real, small model that the runtime's prompts say all that a task needs.

    python experiments/runtime_prompts.py [MODEL]

Each task turns on one thing that only the prompt can tell the model. Writes reports/runtime-prompts.md.
"""

import asyncio
import sys
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel

from nooa import Agent, CodeActStrategy, GenerationError, PredictStrategy, hidden, strategy
from nooa.config import CodeActConfig, PredictConfig
from nooa.unifiedllm import get_llm_client

with hidden:
    REPORT = Path(__file__).parent.parent / "reports" / "runtime-prompts.md"
    predict = strategy(PredictStrategy(PredictConfig(max_retries=2, max_tokens=60)))
    codeact = strategy(CodeActStrategy(CodeActConfig(max_iterations=3, max_tokens=120)))


class Person(BaseModel):
    name: str
    age: int


class Reader(Agent):
    """You answer questions briefly."""

    @predict
    async def mood(self, review: str) -> Literal["positive", "negative"]:
        """Say whether the review is positive or negative."""
        ...

    @predict
    async def person(self, text: str) -> Person:
        """Extract the person."""
        ...

    @predict
    async def cities(self, text: str) -> list[str]:
        """List the cities in the text."""
        ...

    @predict
    async def answer(self, question: str) -> str:
        """Answer the question."""
        ...

    @predict
    async def shelf(self, item: str) -> Literal["A", "B"]:
        """Choose the shelf for the item.

        >>> await self.shelf("apple")
        'B'
        >>> await self.shelf("hammer")
        'A'
        >>> await self.shelf("wrench")
        'A'
        >>> await self.shelf("banana")
        'B'
        """
        ...


class Coder(Agent):
    """You do exact work."""

    @codeact
    async def total(self, payments: list[int]) -> int:
        """Add up the payments."""
        ...

    @codeact
    async def longest(self, names: list[str]) -> str:
        """Find the longest name."""
        ...

    @codeact
    async def over(self, prices: dict[str, int], limit: int = 10) -> list[str]:
        """List the items whose price is over the limit."""
        ...

    @codeact
    async def oldest(self, ages: dict[str, int]) -> Person:
        """Give the oldest person."""
        ...

    @codeact
    async def span(self, trip: Annotated[tuple[int, int], "first and last day"]) -> int:
        """Subtract the first day from the last."""
        ...


class Shop(Agent):
    """You run a shop."""

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        self.stock = {"pen": 31, "ink": 12}

    def price_of(self, item: str) -> int:
        """The price of an item, in cents."""
        return len(item) * 37

    async def weight_of(self, item: str) -> int:
        """The weight of an item, in grams."""
        return len(item) * 11

    @codeact
    async def do(self, request: str) -> int:
        """Carry out the request."""
        ...


@hidden
def tasks(llm):
    """What each task needs from the prompt, its call, and a check of its result."""

    def reader(**blocks):
        return Reader(llm=llm, context=blocks)

    stateful = reader()
    stateful.locker_code = "7391"
    yield "Predict", "an argument", reader().mood("Broke after a day. Awful."), lambda r: r == "negative"
    yield "Predict", "an argument", reader().mood("I love it, works perfectly."), lambda r: r == "positive"
    yield "Predict", "a model's fields", reader().person("Mira, 34, is a pilot."), Person(name="Mira", age=34).__eq__
    yield "Predict", "a list", reader().cities("We flew from Oslo to Lima."), lambda r: r == ["Oslo", "Lima"]
    yield (
        "Predict",
        "a context block",
        reader(hours="We close at 19:45.").answer("When do we close?"),
        lambda r: "45" in r,
    )
    yield "Predict", "the agent's state", stateful.answer("What is the locker code?"), lambda r: "7391" in r
    yield "Predict", "docstring examples", reader().shelf("pear"), lambda r: r == "B"
    yield "Predict", "docstring examples", reader().shelf("screwdriver"), lambda r: r == "A"
    yield "CodeAct", "a cut preview", Coder(llm=llm).total(list(range(5000))), lambda r: r == 12497500
    yield "CodeAct", "a text result", Coder(llm=llm).longest(["Al", "Bettina", "Cy"]), lambda r: r == "Bettina"
    yield "CodeAct", "a default argument", Coder(llm=llm).over({"a": 4, "b": 15, "c": 11}), lambda r: r == ["b", "c"]
    yield "CodeAct", "a model's fields", Coder(llm=llm).oldest({"Ann": 41, "Bo": 67}), Person(name="Bo", age=67).__eq__
    yield "CodeAct", "a parameter's note", Coder(llm=llm).span((12, 40)), lambda r: r == 28
    yield "CodeAct", "a method", Shop(llm=llm).do("Find the price of a stapler."), lambda r: r == 259
    yield "CodeAct", "an async method", Shop(llm=llm).do("Find the weight of a ruler."), lambda r: r == 55
    yield "CodeAct", "the agent's state", Shop(llm=llm).do("Count all the units in stock."), lambda r: r == 43


@hidden
async def main(model: str = "local/3B") -> None:
    llm, rows = get_llm_client(model, temperature=0), []
    for kind, need, call, check in tasks(llm):
        try:
            result = await call
        except GenerationError as error:
            result = error
        rows.append((kind, need, not isinstance(result, GenerationError) and check(result) is True))
        print(*rows[-1], repr(result)[:200], flush=True)
        write_report(model, rows, finished=False)
    write_report(model, rows, finished=True)


@hidden
def write_report(model: str, rows: list[tuple[str, str, bool]], finished: bool) -> None:
    totals = [
        f"{kind} {sum(right for of, _, right in rows if of == kind)} of {sum(of == kind for of, *_ in rows)}"
        for kind in ("Predict", "CodeAct")
    ]
    lines = [
        "# Do the short prompts say enough?",
        f"**Real model**: `{model}` at temperature 0, one try a task. Right: {', '.join(totals)}."
        + ("" if finished else " **The run was stopped early**, and the remaining tasks were not tried."),
        "CodeAct has three turns, and uses fenced code on the embedded model. The tasks are our own and easy, and the"
        " fenced prompt was revised after a first run on them: this"
        " checks that nothing is missing from the prompts. It is no benchmark.",
        "| Strategy | What the prompt must convey | Result |\n|---|---|---|\n"
        + "\n".join(f"| {kind} | {need} | {'right' if right else 'wrong'} |" for kind, need, right in rows),
        f"Made by `python experiments/runtime_prompts.py {model}`.",
    ]
    REPORT.write_text("\n\n".join(lines) + "\n")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
