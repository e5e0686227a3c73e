"""The search with one part taken out, run in-process against the simulated world so that many seeds are cheap.

The loop, planner, race and ending are the product's. Workers, the broker, edits and gates are replaced by direct calls.
"""

import asyncio
from contextlib import nullcontext
from statistics import fmean, stdev
from types import SimpleNamespace
from unittest.mock import Mock, patch

from world import PROFILES, TASK_PRICE, Profile, World, _add, digest

from nooa_opt.errors import LimitReached
from nooa_opt.progress import Progress
from nooa_opt.records import Proposal, Rollout, Trace
from nooa_opt.rollout.models import Models
from nooa_opt.rollout.prices import Price
from nooa_opt.search import causes, contests, loop, planner, race
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal
from nooa_tasks import Suite, Task

FULL_VALIDATION = 32


class Generous(World):
    """The case against paring: half of all rewrites also bring a true rule that no shown failure called for."""

    PROFILE = Profile(methods=2, rules=30, insight=0.5, harm=0.1, noise=0.3, tokens=2500)

    def reflect(self, prompt, source):
        if self.random.random() < 0.5:
            rule = self.random.randrange(self.profile.rules)
            note = self._note("rule", digest(self.seed, "rule", rule))
            source = _add(source, self.methods[rule % len(self.methods)], note)
        return super().reflect(prompt, source)


async def _pause(turns):
    """Lets the lanes interleave as they would while waiting on a model."""
    for _ in range(turns):
        await asyncio.sleep(0)


class Direct:
    """Stands in for the broker, the runner, the operator and the gates."""

    name = "reflect"

    def __init__(self, world, dollars, replay):
        self.world, self.dollars, self.replay = world, dollars, replay
        self.reserved_usd = self.spent_tokens = 0
        self.replies, self.tried = {}, set()
        self.remember = self.tried.add

    spent_usd = property(lambda self: self.world.dollars)
    remaining_usd = property(lambda self: self.dollars - self.world.dollars)

    def pay(self, most, call, *arguments):
        if most > self.remaining_usd - self.reserved_usd:
            raise LimitReached("it reached --budget")
        before = self.world.dollars
        return call(*arguments)[0], self.world.dollars - before

    async def drain(self):
        await _pause(1)

    async def complete(self, request, tab):
        reply, tab.cost_usd = self.pay(0.07, self.world.reflect, *request["messages"])
        await _pause(40)
        return reply

    async def run(self, candidate, task, test=False):
        text, cost = task.id, 0.0
        for method, notes in self.world.notes(candidate.source).items():
            key = (task.id, method, tuple(notes), text)
            if key not in self.replies or not self.replay:
                self.replies[key] = self.pay(0.02, self.world.call, method, notes, text)
                await _pause(4)
            text, price = self.replies[key]
            cost += price
        feedback = f"Expected {task.expected!r}, got {text!r}."
        score = float(text == task.expected)
        return Rollout(candidate.id, task.id, 0, score, feedback, cost_usd=cost, test=test), Trace({}, "", "")

    def applies(self, situation):
        return bool(situation.failures)

    async def propose(self, situation):
        failures, parent = situation.failures, situation.parent
        reply = await situation.ask([" ".join(f"{x.task} {x.feedback}" for x in failures), parent.source])
        source = reply.partition("```python\n")[2].removesuffix("```\n")
        return Proposal(source, "", (parent.id,), frozenset(failure.task for failure in failures))

    def objection(self, source, _):
        return "tried" if source in self.tried else "does not parse" if "-> str\n" in source else None


async def _validate_fully(self, child, rival, _aim, _longest):
    tasks = [task for task in self._population.record(rival.id) if task not in child.shown][:FULL_VALIDATION]
    gain = fmean(ours.score - theirs.score for ours, theirs in await self._pair(child, rival, tasks))
    return race.Result(gain > 0, "", gain)


def _nothing_alike(failures):
    return [{} for _ in failures]


VARIANTS = {
    "Everything": nullcontext,
    "No call replay": nullcontext,
    f"No racing: {FULL_VALIDATION} tasks for every child": lambda: patch.object(race.Racer, "race", _validate_fully),
    "No choice of tasks: failures are not grouped": lambda: patch.object(causes, "_vectors", _nothing_alike),
    "No paring": lambda: patch.object(contests, "MOST_PARTS", 0),
    "No specialists as parents": lambda: patch.object(planner, "EXPLORE", 0),
    "One lane, not two": lambda: patch.object(loop, "lanes_for", lambda _: 1),
}


async def _run(profile, seed, dollars, replay=True, sealed=0):
    """The returned file's true score, and the verdict."""
    world = Generous(Generous.PROFILE, seed) if profile == "generous" else World(PROFILES[profile], seed)
    direct = Direct(world, dollars, replay)
    tasks = [Task(f"case-{case:04}", {}, world.expected(case)) for case in range(200)]
    models = Models(("task",), "reflector", {"task": Price(*(usd / 1e6 for usd in TASK_PRICE))}, why="")
    bench = Mock(settings=Settings(agent="agent.py", seed=seed), source=world.agent_source(), suite=Suite("", tasks))
    bench.configure_mock(search_tasks=tasks[sealed:], test_tasks=tasks[:sealed], models=models, concurrency=8)
    run = SimpleNamespace(id="r1", journal=Journal(":memory:"), archive=Mock())
    search = loop.Search(bench, run, direct, direct, [direct], direct, Progress())
    outcome = await search.complete()
    return world.true_score(search.population.candidates[outcome.best.id].source), outcome.verdict


def false_claims(runs):
    verdicts = [asyncio.run(_run("null", seed, 5.0, sealed=50))[1] for seed in range(runs)]
    return {"runs": runs, "improved": verdicts.count("improved")}


def ablate(variant, profile, seeds, dollars=5.0):
    """The mean true score and its standard error."""
    with VARIANTS[variant]():
        scores = [asyncio.run(_run(profile, seed, dollars, variant != "No call replay"))[0] for seed in seeds]
    return fmean(scores), stdev(scores) / len(scores) ** 0.5
