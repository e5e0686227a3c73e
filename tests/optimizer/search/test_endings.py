"""The loop always ends and says why. It runs in-process here, on a scripted operator and a table of answers."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from nooa_opt.broker.models import Models
from nooa_opt.broker.prices import Price
from nooa_opt.errors import BadInput, LimitReached
from nooa_opt.progress import Progress
from nooa_opt.records import Proposal, Rejection, Rollout, Trace
from nooa_opt.search import limits
from nooa_opt.search.failures import open_tasks
from nooa_opt.search.loop import Search
from nooa_opt.search.policy import POLICY
from nooa_opt.search.trials import Trials
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal
from nooa_tasks import Suite, Task

SEED = 'class A:\n    """Go.\n\n    End.\n    """\n'
TASKS = [Task(str(n), {}, n) for n in range(400)]


class Stage:
    """The broker, runner, gates, archive and only operator. Each rollout takes a second of its clock."""

    name = "reflect"
    spent_usd = spent_tokens = seconds = 0
    remaining_usd, model, hard = 5, "m", False

    def __init__(self, passes, lines=lambda number, failures: [f"Idle {number}."]):
        self.passes, self.lines, self.asked = passes, lines, 0
        self.add = self.set_front = self.remember = self.objection = lambda *_: None

    async def drain(self): ...

    async def run(self, candidate, task, test):
        self.seconds += 1
        await asyncio.sleep(0)
        score = float(self.passes(candidate.source, task.expected))
        return Rollout(candidate.id, task.id, 0, score, cost_usd=1e-6, seconds=1, test=test), Trace({}, "", "")

    def applies(self, situation):
        return bool(situation.failures)

    async def propose(self, situation):
        self.asked += 1
        await asyncio.sleep(0)
        tasks, parent = frozenset(x.task for x in situation.failures), situation.parent
        added = "".join(f"    {line}\n" for line in self.lines(self.asked, tasks))
        return Proposal(parent.source.replace("    End.", f"{added}    End."), "", (parent.id,), targets=tasks)

    async def search(self, policy=POLICY, tasks=TASKS, concurrency=16, others=(), **options):
        models = Models((self.model,), "reflector", {self.model: Price(1e-6, 1e-6)}, "")
        setup = SimpleNamespace(settings=Settings(agent="a.py", **options), source=SEED, models=models, entry=None)
        setup.suite = Suite("", tasks, needs_strong_model=self.hard)
        vars(setup).update(search_tasks=tasks, test_tasks=[], concurrency=concurrency, files={}, has_recipes=False)
        run = SimpleNamespace(id="r1", journal=Journal.temporary(), archive=self)
        search = Search(setup, run, self, self, [self, *others], self, Progress(), policy)
        self.trials, outcome = search.trials, await search.complete()
        self.best = search.population.candidates[outcome.best.id].source
        return outcome


async def test_a_flawless_seed_is_not_run_on_the_whole_of_a_large_suite():
    outcome = await Stage(lambda *_: True).search(replace(POLICY, flawless_after=40))
    assert outcome.rollouts <= POLICY.front_tasks[1]
    assert f"No rewrite was tried. The search ended because c0 passed all {outcome.rollouts} tasks" in outcome.summary


async def test_failures_that_may_not_be_shown_are_named_as_the_cause():
    showable = open_tasks(TASKS[:30], POLICY)
    outcome = await Stage(lambda _, n: str(n) in showable).search(tasks=TASKS[:30])
    assert "fails only tasks that are kept hidden" in outcome.ended


async def test_a_failure_that_no_edit_can_help_is_asked_about_twice_and_no_more():
    stage, shown = Stage(lambda _, n: n % 10 > 0), []

    async def diagnose(situation):
        shown.extend(tasks := frozenset(x.task for x in situation.failures))
        return Rejection("reflect", "c0", "The labels are wrong.", shown=tasks, finding=True)

    stage.propose = diagnose
    outcome = await stage.search(tasks=TASKS[:60], concurrency=1)
    assert sorted(shown) == sorted(2 * [task for task in open_tasks(TASKS[:60], POLICY) if task.endswith("0")])
    assert "the reflector saw no edit that would help with the failures of c0" in outcome.ended


async def test_the_embedded_model_gets_only_a_short_try_at_a_suite_that_is_beyond_it():
    stage = Stage(lambda *_: False)
    stage.model, stage.hard = "local/3B", True
    assert "solved none of the first tasks" in (await stage.search()).ended
    stage.run = lambda *_, **__: asyncio.Event().wait()
    with pytest.raises(BadInput, match="did not finish one task"):
        await stage.search(replace(POLICY, hopeless_seconds=0.01))


async def test_edits_that_change_nothing_exhaust_its_patience_and_the_seed_stays_best():
    outcome = await Stage(lambda _, n: n % 2).search(replace(POLICY, patience=10), TASKS[:60])
    assert (
        outcome.summary
        == "No rewrite beat the seed. The search ended because none of its last 10 proposals took the lead."
    )


@pytest.mark.parametrize(("rollouts", "first_look"), [(64, 2), (400, POLICY.targets_run)])
async def test_tight_limits_are_not_spent_on_the_failures_that_an_edit_was_shown(rollouts, first_look, monkeypatch):
    batches, measure = [], Trials.measure

    def noted(trials, candidate, tasks, test=False):
        batches.append((candidate, tasks))
        return measure(trials, candidate, tasks, test)

    monkeypatch.setattr(Trials, "measure", noted)
    await Stage(lambda source, _: "Idle" in source).search(concurrency=1, max_rollouts=rollouts)
    child, tasks = next(batch for batch in batches if batch[0].parents)
    assert len(child.targets) > 2
    assert len(child.targets.intersection(tasks)) == first_look


async def test_it_ends_when_one_of_several_reflections_cannot_be_paid_for():
    def lines(number, failures):
        if number > 3:
            raise LimitReached("the budget is spent")
        return [f"Idle {number}."]

    assert "--budget is too little for another proposal" in (await Stage(lambda _, n: n % 2, lines).search()).ended


async def test_a_prompt_that_is_too_dear_gives_way_to_a_reflection():
    refused = []

    async def too_dear(situation):
        refused.append(situation.parent.id)
        raise LimitReached("the budget is spent")

    merge = SimpleNamespace(name="merge", applies=lambda _: True, propose=too_dear)
    outcome = await Stage(lambda _, n: n % 2).search(replace(POLICY, patience=10), TASKS[:60], others=[merge])
    assert refused
    assert outcome.ended == "none of its last 10 proposals took the lead"


@pytest.mark.parametrize(("option", "flag"), [("max_time", "--max-time"), ("max_rollouts", "--max-rollouts")])
async def test_it_keeps_within_a_limit_and_names_it(option, flag, monkeypatch):
    stage = Stage(lambda _, n: n % 2)
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: stage.seconds))
    outcome = await stage.search(concurrency=1, **{option: 100})
    assert 70 < stage.seconds <= 100
    assert stage.asked
    assert flag in outcome.ended


@pytest.mark.parametrize(("model", "seconds"), [("m", 1 / 16), ("local/3B", 1)])
async def test_only_a_hosted_models_rollouts_are_expected_to_overlap(model, seconds):
    stage = Stage(lambda *_: True)
    stage.model = model
    await stage.search(tasks=TASKS[:8])
    assert stage.trials.price("c0").seconds == seconds


async def test_edits_made_side_by_side_are_stacked():
    stage = Stage(lambda source, n: f"Rule {n % 5}." in source, lambda _, tasks: [f"Rule {int(min(tasks)) % 5}."])
    await stage.search(tasks=TASKS[:90])
    assert all(f"Rule {kind}." in stage.best for kind in range(5))


async def test_an_edit_aimed_at_one_failure_loses_the_lines_that_its_fix_does_not_need():
    def lines(number, tasks):
        return [f"Rule {int(min(tasks)) % 4}.", f"Muse {number} times."]

    stage = Stage(lambda source, n: f"Rule {n % 4}." in source, lines)
    await stage.search(replace(POLICY, several_failures=(1, 1)), TASKS[:60], concurrency=1)
    assert (stage.best.count("Rule"), stage.best.count("Muse")) == (4, 0)


async def test_the_best_never_breaks_a_task_that_must_pass():
    stage = Stage(lambda source, n: (n == 50) != ("Idle" in source))
    tasks = [replace(task, must_pass=task.id == "50") for task in TASKS[:60]]
    assert (await stage.search(replace(POLICY, patience=4), tasks)).best.id == "c0"
    assert (await stage.search(replace(POLICY, patience=4), TASKS[:60])).best.id != "c0"


@pytest.mark.parametrize(("usd", "ran"), [(0.001, 8), (0.2, 3), (2, 1)])
async def test_a_dear_draft_runs_only_what_the_limits_can_spare(usd, ran):
    class Trying(Stage):
        async def run(self, candidate, task, test):
            rollout, trace = await super().run(candidate, task, test)
            return replace(rollout, cost_usd=usd) if candidate.id == "draft" else rollout, trace

        async def propose(self, situation):
            self.tried = await situation.try_tree(situation.parent.tree, list(situation.tasks)[:8])
            raise LimitReached("it reached --budget")

    stage = Trying(lambda source, task: task % 2)
    await stage.search(budget=5)
    assert len(stage.tried) == ran
