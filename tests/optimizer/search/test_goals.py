"""How the user's goal and limits rank the same results."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from nooa_opt.records import Candidate, Rollout
from nooa_opt.search.policy import POLICY
from nooa_opt.search.ranking import Preferences, Ranking
from nooa_opt.search.table import Table
from nooa_opt.search.verdict import compare, confirmed_runner_up
from nooa_tasks import Task

TASKS = [f"t{n}" for n in range(300)]
# Each one's score, cost and seconds.
FIGURES = {
    "c0": (0.7, 1, 1),
    "good": (0.8, 2, 2),
    "top": (0.83, 40, 9),
    "cheap": (0.7, 0.1, 3),
    "fast": (0.7, 1.2, 0.1),
}


def rollouts(name):
    score, cost, seconds = FIGURES[name]
    return [
        Rollout(name, x, 0, float(n % 100 < 100 * score), cost_usd=cost, seconds=seconds) for n, x in enumerate(TASKS)
    ]


def ranking(**wanted):
    table = Table(TASKS)
    for name in FIGURES:
        table.add_candidate(Candidate(name, name, () if name == "c0" else ("c0",), name))
        for rollout in rollouts(name):
            table.add_rollout(rollout)
    return Ranking(table, POLICY, Preferences(tolerance=0.05, **wanted))


@pytest.mark.parametrize(
    ("wanted", "best", "must_save"),
    [
        ({}, "good", False),
        ({"goal": "score"}, "top", False),
        ({"goal": "cost"}, "cheap", True),
        ({"goal": "latency"}, "fast", True),
        ({"max_cost": 0.5}, "cheap", False),
        ({"max_latency": 0.5}, "fast", False),
        ({"max_cost": 0.001}, "cheap", True),
    ],
)
def test_the_goal_and_the_limits_choose_the_leader(wanted, best, must_save):
    ranked = ranking(**wanted)
    assert (list(FIGURES)[ranked.leader], list(FIGURES)[ranked.best], ranked.must_save) == (best, best, must_save)


def test_only_scores_that_cannot_be_told_apart_are_tied():
    assert (ranking().are_tied(3, 4), ranking().are_tied(3, 1)) == (True, False)


@pytest.mark.parametrize(
    ("best", "verdicts", "taking_over"),
    [
        ("good", ("inconclusive", "cheaper"), "cheap"),
        ("good", ("improved", "cheaper"), None),
        ("good", ("inconclusive", "improved"), None),
        ("c0", ("inconclusive", "improved"), "cheap"),
        ("c0", ("improved", "inconclusive"), None),
    ],
)
def test_only_the_runner_up_can_take_the_place_of_the_best(best, verdicts, taking_over):
    tests = [
        SimpleNamespace(pick=SimpleNamespace(id=x), verdict=y) for x, y in zip(("good", "cheap"), verdicts, strict=True)
    ]
    outcome = SimpleNamespace(best=SimpleNamespace(id=best), tests=tests, picks={"best": best, "cheapest": "cheap"})
    assert confirmed_runner_up(outcome) == taking_over


def test_a_faster_pick_is_a_saving_only_if_the_user_asked_for_speed():
    tasks, sides = [Task(name, {}) for name in TASKS], (rollouts("c0"), rollouts("fast"))
    plain, timed = (compare(tasks, *sides, lambda x: x.cost_usd, 0.05, time_counts=x) for x in (False, True))
    assert plain.verdict == "inconclusive"
    assert timed == replace(plain, verdict="cheaper", time_ratio=pytest.approx(0.1))
