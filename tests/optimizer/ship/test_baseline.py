import random
from pathlib import Path

import pytest

from nooa_opt import BadInput
from nooa_opt.records import Rollout
from nooa_opt.settings import Settings
from nooa_opt.ship import baseline

FILE = Path("agent.baseline.json")


def results(scores, usd=0.01, first=0):
    return [Rollout("c0", f"t{n}", 0, score, cost_usd=usd, tokens=100) for n, score in enumerate(scores, first)]


def store(rollouts, **settings):
    return baseline.write(FILE, Settings(agent="agent.py", suite="cases.csv", **settings), "all", None, rollouts)


def gate(before, now):
    store(before)
    return baseline.compare(FILE, baseline.read(FILE), now, 0.1)


@pytest.mark.parametrize(
    ("now", "failures"),
    [
        (results([1] * 38 + [0] * 2), ()),
        (results([1] * 30 + [0] * 10), ("score",)),
        (results([1] * 40, usd=0.0105), ()),
        (results([1] * 40, usd=0.012), ("cost",)),
        (results([0] * 40, usd=0.02), ("score", "cost")),
    ],
)
def test_only_a_significant_loss_fails(now, failures):
    found = gate(results([1] * 40), now)
    assert (found.failures, found.passed) == (failures, not failures)


def test_noise_alone_seldom_fails():
    draw = random.Random(0)
    sides = [results([float(draw.random() < 0.7) for _ in range(50)]) for _ in range(400)]
    assert sum(not gate(before, now).passed for before, now in zip(sides[::2], sides[1::2], strict=True)) <= 10


def test_a_free_agent_that_starts_to_cost_money_fails():
    assert gate(results([1] * 9, usd=0), results([1] * 9)).failures == ("cost",)


def test_only_shared_tasks_are_compared():
    found = gate(results([1] * 20), results([1] * 15 + [0] * 30, first=5))
    assert found.passed and "30 new tasks, and 5 now gone" in found.notes[0]
    with pytest.raises(BadInput, match="none of the tasks"):
        gate(results([1] * 20), results([1] * 20, first=20))


def test_a_baseline_that_no_score_could_fail_says_so():
    assert "even a score of 0 would pass" in store(results([1, 0])).notes[-1]
    assert len(store(results([1] * 9)).notes) == 1


def test_a_baseline_holds_no_endpoint_and_grants_no_rights():
    store(results([1]), api_base="http://user:secret@127.0.0.1:9/v1")
    assert "secret" not in FILE.read_text()
    FILE.write_text(FILE.read_text().replace('"suite"', '"no_sandbox": true, "suite"'))
    assert baseline.read(FILE).remembered(Path()).keys() == {"suite", "expected", "holdout", "seed"}


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda text: text.replace('"score": 1.0', '"score": 7')])
def test_a_damaged_baseline_is_bad_input(damage):
    store(results([1.0]))
    FILE.write_text(damage(FILE.read_text()))
    with pytest.raises(BadInput, match="is not a baseline"):
        baseline.read(FILE)
