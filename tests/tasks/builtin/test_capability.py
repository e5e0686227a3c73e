import inspect
from collections import Counter

import pytest

from nooa_opt.rollout.worker.arguments import build_arguments
from nooa_tasks.builtin import capability, capability_stress
from nooa_tasks.hosting import Environments
from nooa_tasks.packing import pack
from tests.support.model_server import cell, prompt_of
from tests.support.worlds import evolve_from_wrong_to_right
from tests.tasks.builtin import capability_solutions as solutions


@pytest.fixture(scope="module")
def tasks():
    return {task.id: task for task in capability.load().tasks}


def generator_of(task):
    return task.id.partition("-")[0]


async def score(task, solve):
    async with Environments(task, None) as environments:
        staged = await environments.start()
        given = build_arguments(solve, pack(task.inputs), lambda _, body: environments.act(body))
        return capability.grade(staged, await solve(given["request"], given["subject"]))


def test_there_are_ten_tests_of_each_of_ten_kinds_and_a_fifth_are_stress_tests(tasks):
    assert list(Counter(task.kind for task in tasks.values()).values()) == [10] * 10
    assert list(Counter(task.kind for task in capability_stress.load().tasks).values()) == [2] * 10


async def test_the_reference_solutions_pass_every_test(tasks):
    scores = {name: await score(task, getattr(solutions, generator_of(task))) for name, task in tasks.items()}
    assert {name: got.feedback for name, got in scores.items() if got.value != 1} == {}


async def test_a_wrong_answer_or_a_merely_claimed_effect_passes_none(tasks):
    for task in tasks.values():

        async def claim(request, subject, task=task):
            return task.expected if task.inputs["form"] == "effect" else 0

        assert (await score(task, claim)).value == 0, task.id


async def test_a_second_reminder_fails_the_bookkeeping(tasks):
    async def twice(request, mailer):
        await solutions.reminders(request, mailer)
        await mailer.remind([(await mailer.overdue_invoices())[0]["customer"]])

    assert (await score(tasks["reminders-1"], twice)).value == 0


async def test_the_dial_cannot_be_solved_by_trying_everything(tasks):
    async def count_up(request, dial):
        for setting in range(1000):
            await dial.probe(setting)

    with pytest.raises(ValueError, match="No tries"):
        await score(tasks["dial-1"], count_up)


def test_evolve_improves_the_seed_agent(nooa_opt, serve, tasks):
    def right(request):
        task = next(task for task in tasks.values() if task.inputs["request"][:60] in prompt_of(request))
        return cell(f"{inspect.getsource(solutions)}\nreturn_result(await {generator_of(task)}(request, subject))")

    def wrong(request):
        return cell("return_result(None)")

    result = evolve_from_wrong_to_right(
        nooa_opt, serve, "capability.py", "capability_stress", "--max-rollouts", 100, right=right, wrong=wrong
    )
    assert (result["seed"]["score"], result["best"]["score"]) == (0, 1)
