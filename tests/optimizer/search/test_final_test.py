"""Which picks take the sealed test when the limits are tight, and how a close verdict is worded."""

from types import SimpleNamespace

import pytest

from nooa_opt.records import Comparison
from nooa_opt.search.final_test import FinalTest
from nooa_opt.search.limits import Limits, Outlay
from nooa_opt.search.policy import POLICY
from nooa_opt.search.verdict import summarize
from nooa_opt.settings import Settings

DOLLARS_A_TASK = {"c0": 1, "best": 2, "dear": 8, "cheap": 0.5}


@pytest.mark.parametrize(
    ("dollars_left", "held_out", "done", "tested"),
    [
        (400, 100, 0, ["best", "dear", "cheap"]),
        (120, 100, 0, ["best", "cheap"]),
        (100, 100, 0, ["best"]),
        (10, 100, 0, ["best"]),
        (120, 10, 0, ["best", "dear", "cheap"]),
        (25, 100, 30, ["best", "cheap"]),  # resumed: the others are nearly done, and `dear` would start from nothing
    ],
)
def test_a_runner_up_is_left_out_if_it_would_starve_the_verdict(dollars_left, held_out, done, tested):
    limits = Limits(Settings(agent="a.py"), SimpleNamespace(remaining_usd=dollars_left), POLICY, 0, 0)
    trials = SimpleNamespace(limits=limits, price=lambda name: Outlay(DOLLARS_A_TASK[name], 1))
    population = SimpleNamespace(own=lambda name, test: range(done if name in ("c0", "best") else 0))
    test = FinalTest(SimpleNamespace(test_tasks=range(held_out)), None, population, None, trials, POLICY, None)
    assert test._with_room(["best", "dear", "cheap"]) == tested


@pytest.mark.parametrize(("low", "shown"), [(-0.002, "-0.2"), (0.002, "+0.2"), (-0.04, "-4")])
def test_the_summary_shows_which_side_of_zero_an_interval_ends_on(low, shown):
    seed, best = SimpleNamespace(id="c0", score=0.5), SimpleNamespace(id="c1", score=0.7, tasks=23)
    test = Comparison("inconclusive", seed, best, 0.2, (low, 0.48), 1.0, (1.0, 1.0))
    summary = summarize(SimpleNamespace(best=best, tests=[test]), 1, [SimpleNamespace(crashed=False)])
    assert f"interval {shown} to +48" in summary
