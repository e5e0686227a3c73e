"""The search against the simulated world in one process, so that many seeds are cheap.

The loop, estimator, allocation and verdict are the product's. Workers, the broker, the reflector's prompt and the gates
are replaced by direct calls.
"""

import asyncio
from types import SimpleNamespace

from world import PROFILES, TASK_PRICE, World

from nooa_opt.broker.models import Models
from nooa_opt.broker.prices import Price
from nooa_opt.errors import LimitReached
from nooa_opt.progress import Progress
from nooa_opt.records import Proposal, Rollout, Trace
from nooa_opt.search.loop import Search
from nooa_opt.search.policy import POLICY
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal
from nooa_tasks import Suite, Task

DOLLARS = 5.0


async def _pause(turns):
    """Lets steps interleave as they would while waiting on a model."""
    for _ in range(turns):
        await asyncio.sleep(0)


class Direct:
    """Stands in for the broker, the runner, the operator, the gates and the archive."""

    name = "reflect"

    def __init__(self, world, scale):
        self.world, self.scale = world, scale
        self.reserved_usd = self.spent_tokens = 0
        self.replies, self.tried = {}, set()
        self.remember = self.tried.add
        self.add = self.set_front = lambda *_: None

    spent_usd = property(lambda self: self.world.dollars)
    remaining_usd = property(lambda self: DOLLARS - self.world.dollars)

    def pay(self, most, call, *arguments):
        if most > self.remaining_usd - self.reserved_usd:
            raise LimitReached("it reached --budget")
        before = self.world.dollars
        return call(*arguments)[0], self.world.dollars - before

    async def drain(self):
        await _pause(1)

    async def complete(self, request, ledger):
        reply, ledger.cost_usd = self.pay(0.1, self.world.reflect, *request["messages"])
        await _pause(40)
        return reply

    async def run(self, candidate, task, test=False):
        text, cost, replayed = task.id, 0.0, 0.0
        for method, notes in self.world.notes(candidate.source).items():
            key = (task.id, method, tuple(notes), text)
            if key in self.replies:
                replayed += self.replies[key][1]
            else:
                self.replies[key] = self.pay(0.02, self.world.call, method, notes, text)
                await _pause(4)
            text, price = self.replies[key]
            cost += price
        score, feedback = self.scale * (text == task.expected), f"Expected {task.expected!r}, got {text!r}."
        figures = {"cost_usd": cost, "replayed_usd": replayed, "test": test}
        return Rollout(candidate.id, task.id, 0, score, feedback, **figures), Trace({}, "", "")

    def applies(self, situation):
        return bool(situation.failures)

    async def propose(self, situation):
        failures, parent = situation.failures, situation.parent
        reply = await situation.ask([" ".join(f"{x.task} {x.feedback}" for x in failures), parent.source])
        source = reply.partition("```python\n")[2].removesuffix("```\n").replace("-> str\n", "-> str:\n")
        return Proposal(source, "", (parent.id,), targets=frozenset(failure.task for failure in failures))

    def objection(self, tree, _):
        return "tried" if tree in self.tried else None


def play(profile, seed, policy=POLICY, scale=1.0, sealed=0):
    """Scores are multiplied by `scale`, and `sealed` of the 200 tasks are held out."""
    world = World(PROFILES[profile], seed)
    direct = Direct(world, scale)
    tasks = [Task(f"case-{case:04}", {}, world.expected(case)) for case in range(200)]
    setup = SimpleNamespace(
        settings=Settings(agent="agent.py", seed=seed, budget=DOLLARS),
        source=world.agent_source(),
        files={},
        suite=Suite("", tasks),
        search_tasks=tasks[sealed:],
        test_tasks=tasks[:sealed],
        models=Models(("task",), "reflector", {"task": Price(*(usd / 1e6 for usd in TASK_PRICE))}, why=""),
        concurrency=8,
        entry=None,
        has_recipes=False,
    )
    run = SimpleNamespace(id="r1", journal=Journal(":memory:"), archive=direct)
    search = Search(setup, run, direct, direct, [direct], direct, Progress(), policy)
    outcome = asyncio.run(search.complete())
    source = search.population.candidates[outcome.best.id].source
    return {
        "true_score": world.true_score(source),
        "verdict": outcome.verdict,
        "reflections": world.reflections,
    }, search
