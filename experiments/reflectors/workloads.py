"""The three workloads: a seed agent, tasks to search on, held-out tasks, and gepa's budget and batch sizes."""

import csv
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

AGENTS = Path(__file__).parents[2] / "agents"
TASK_PRICE, REFLECTOR_PRICE = "1,4", "3,15"
INTENTS, SEARCH_EACH, TEST_EACH = 16, 15, 10
QUICK = " No task may take more than 0.3 seconds of processor time."
WORD_PROBLEMS = '''"""Solves word problems."""

from nooa import Agent, PredictStrategy, strategy


class Solver(Agent):
    """You solve grade-school word problems."""

    @strategy(PredictStrategy())
    async def solve(self, question: str) -> float:
        """Give the answer as a number."""
        ...
'''


@dataclass(frozen=True)
class Workload:
    model: str
    dollars: float  # gepa's budget
    minibatch: int
    validation: int
    held_out: int
    our_rollouts: int | None = None  # where they are free but slow, so that our run ends in time
    timeout: float = 900
    concurrency: int | None = None
    also_wanted: str = ""  # follows the objective


WORKLOADS = {
    "banking": Workload("local/1.7B", 0.30, minibatch=16, validation=48, held_out=INTENTS * TEST_EACH),
    "gsm8k": Workload("local/1.7B", 0.20, minibatch=6, validation=20, held_out=40),
    "arc": Workload("openai/weak-scripted", 2.00, minibatch=5, validation=50, held_out=200, our_rollouts=600),
}
WORKLOADS["arc-quick"] = replace(WORKLOADS["arc"], timeout=10, concurrency=1, also_wanted=QUICK)


def lay_out(name: str, seed: int, data: Path) -> str:
    """Write the seed agent and its tasks into the working folder, and give the suite's name."""
    if name.startswith("arc"):
        Path("agent.py").write_text((AGENTS / "research.py").read_text())
        return "arc"
    source, search, test = {"banking": _banking, "gsm8k": _gsm8k}[name](Random(seed), data)
    rows = [row | {"split": split} for split, side in (("train", search), ("test", test)) for row in side]
    Path("agent.py").write_text(source)
    Path("tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "tasks.jsonl"


def _banking(random, data):
    intents = sorted(random.sample(json.loads((data / "banking77/categories.json").read_text()), INTENTS))

    def drawn(file, each):
        with (data / "banking77" / file).open(newline="") as opened:
            rows = [{"text": text, "expected": intent} for text, intent in csv.reader(opened)]
        return [row for intent in intents for row in random.sample([x for x in rows if x["expected"] == intent], each)]

    labels = "".join(f'    "{intent}",\n' for intent in intents)
    source = re.sub(r"Literal\[\n.*?\]", f"Literal[\n{labels}]", (AGENTS / "banking.py").read_text(), flags=re.S)
    return source, drawn("train.csv", SEARCH_EACH), drawn("test.csv", TEST_EACH)


def _gsm8k(random, data):
    def drawn(file, count):
        rows = random.sample(list(map(json.loads, (data / "gsm8k" / file).read_text().splitlines())), count)
        return [
            {"question": x["question"], "expected": int(x["answer"].split("####")[1].replace(",", ""))} for x in rows
        ]

    return WORD_PROBLEMS, drawn("train_1000.jsonl", 150), drawn("test.jsonl", WORKLOADS["gsm8k"].held_out)
