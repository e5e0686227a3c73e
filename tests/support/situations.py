"""Builds what an operator is given, with no search around it."""

from random import Random

from nooa_opt.broker.models import Models
from nooa_opt.broker.prices import Price
from nooa_opt.operators import Situation
from nooa_opt.records import SEED, Candidate, Decision, Exchange, Rollout, Standing, Trace
from nooa_opt.rewrite.gates.scope import Scope
from nooa_opt.rewrite.trees.project import Project
from nooa_opt.settings import Settings
from nooa_opt.tree import Tree
from nooa_tasks import Signature, Task
from tests.support.sources import AGENT

PRICES = {"big": Price(3e-6, 15e-6), "small": Price(1e-7, 4e-7), "reflector": Price(1e-6, 4e-6)}


def fenced(code):
    return f"Because of the cause.\n```python\n{code}```\n"


class Story:
    """A run so far: four tasks, of which the seed fails the first two. `replies` are the reflector's, in turn."""

    def __init__(self, source=AGENT, *replies, models=("big",), reflector="reflector", calls=1, tokens=900, **settings):
        self.replies, self.asked = list(replies), []
        self.models, self.settings = Models(models, reflector, PRICES, ""), Settings(agent="agent.py", **settings)
        self.candidates, self.decisions, self.rejections = {SEED: Candidate(SEED, source)}, {}, []
        self.tasks = {f"t{n}": Task(f"t{n}", {"message": f"message number {n}"}, "billing") for n in range(4)}
        self.rollouts = [
            Rollout(SEED, f"t{n}", 0, float(n >= 2), f"feedback {n}", calls=calls, tokens=tokens) for n in range(4)
        ]
        self.exchanges = [Exchange("big", [{"role": "user", "content": "Go."}], {"content": "shipping"})]
        self.entry = Signature("Triage", "solve")
        self.random, self.project = Random(0), Project(Tree(source))

    def within(self, project):
        self.project, self.candidates[SEED] = project, Candidate(SEED, project.seed.source, files=project.seed.files)
        return self

    def add(self, source, parent=SEED, operator="reflect", reason="", accepted=False, gain=0.0, cost_ratio=1.0):
        child = Candidate(f"c{len(self.candidates)}", source, (parent,), operator, reason)
        self.candidates[child.id] = child
        self.decisions[child.id] = Decision(child.id, accepted, "broke 2 tasks", gain, cost_ratio=cost_ratio)
        return child

    def situation(self, parent=SEED, broken=None, mate=None, stalled=False):
        record = self.own(SEED)
        return Situation(
            parent=self.candidates[parent],
            standing=Standing(parent, 0.5, (0.2, 0.8), 0.001, 900, 1, 16),
            seed_score=0.5,
            goal="score",
            teacher=None,
            spare_rollouts=lambda: 5000,
            stalled=stalled,
            try_tree=self.try_tree,
            scope=lambda: Scope(self.project, self.settings.only, self.settings.freeze),
            longest_reply=lambda _: 16_000,
            spare_usd=lambda: 5.0,
            turns=3,
            failures=[rollout for rollout in record.values() if rollout.score < 1],
            record=record,
            broken=broken,
            mate=mate,
            tasks=self.tasks,
            candidates=self.candidates,
            decisions=self.decisions,
            rejections=self.rejections,
            rollouts=self.own,
            trace=self.trace,
            ask=self.ask,
            entry=self.entry,
            models=self.models,
            settings=self.settings,
            random=self.random,
        )

    def own(self, name):
        return {rollout.task: rollout for rollout in self.rollouts if rollout.candidate == name}

    def trace(self, rollout):
        task = self.tasks[rollout.task]
        return Trace(task.inputs, task.expected, "shipping", tuple(self.exchanges))

    async def try_tree(self, tree, tasks):
        """A draft passes if it says "Pick one"."""
        tried = [Rollout("draft", task, 0, float("Pick one" in tree.source)) for task in tasks]
        return [(rollout, self.trace(rollout)) for rollout in tried]

    async def ask(self, messages, **options):
        self.asked.append(messages)
        self.options = options
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, dict):
            return {"message": {"role": "assistant"} | reply, "finish_reason": "tool_calls", "usage": None}
        text, finish = (reply, "stop") if isinstance(reply, str | None) else reply
        return {"message": {"role": "assistant", "content": text}, "finish_reason": finish, "usage": None}

    @property
    def prompt(self):
        return "\n".join(str(message["content"]) for message in self.asked[-1])

    @property
    def tasks_in_prompt(self):
        return {name for name, task in self.tasks.items() if task.inputs["message"] in self.prompt}
