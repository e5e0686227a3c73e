"""The estimator, the ranking and the allocation, as functions of a table."""

from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_opt.records import STACK, Candidate, Rollout
from nooa_opt.search.allocation import next_batch
from nooa_opt.search.estimator import Model, mean_per_task
from nooa_opt.search.failures import failures_to_show
from nooa_opt.search.policy import POLICY
from nooa_opt.search.ranking import Preferences, Ranking
from nooa_opt.search.table import Table

TASKS = range(200)


class Run:
    """Task n is passed by a candidate of level L when n % 10 < L."""

    def __init__(self, level, tasks=TASKS, scale=1.0):
        self.table, self.scale = Table([str(task) for task in TASKS]), scale
        self.add((), level, tasks)

    def add(self, parents, level, tasks, usd=1.0, operator="reflect", source="", **fields):
        row = len(self.table.rows)
        self.table.add_candidate(Candidate(f"c{row}", source, tuple(f"c{x}" for x in parents), operator, **fields))
        for task in tasks:
            score = level(task) if callable(level) else float(task % 10 < level)
            self.table.add_rollout(Rollout(f"c{row}", str(task), 0, self.scale * score, cost_usd=usd))
        return row

    def ranking(self, **wanted):
        return Ranking(self.table, POLICY, Preferences(**wanted))

    def batch(self):
        ranking = self.ranking()
        return next_batch(ranking.estimate, ranking.value, lambda *_: 1.0, POLICY)


def failures(level, count):
    return [task for task in TASKS if task % 10 >= level][:count]


def test_a_child_run_mostly_on_its_parents_failures_is_not_taken_for_worse():
    run = Run(6)
    run.add([0], 8, [*failures(6, 60), 0, 1, 2, 3, 4, 5, 10, 11, 12, 13])
    assert run.ranking().estimate.score == pytest.approx([0.6, 0.8], abs=0.05)


def test_a_short_streak_does_not_unseat_a_well_measured_leader():
    run = Run(1)
    leader = run.add([0], 3, TASKS)
    run.add([0], 2, range(6))
    assert run.ranking().best == leader


def test_seeing_no_difference_is_no_loss_where_little_can_break():
    run = Run(lambda task: float(task == 50))
    child = run.add([0], 0, [1, 2], targets=frozenset({"1"}))
    assert run.ranking().gain[child] > 0
    assert not run.ranking().is_hopeless(child)


def test_a_few_crashes_are_enough_to_drop_an_edit():
    run = Run(7)
    child = run.add([0], 0, range(6))
    assert run.ranking().is_hopeless(child)
    assert run.ranking().estimate.score[child] < 0.2


def test_a_descendants_rollouts_are_evidence_about_the_edits_before_it():
    run = Run(3)
    middle = run.add([0], 3, [0])
    before = run.ranking().estimate.score[middle]
    run.add([middle], 9, TASKS)
    assert run.ranking().estimate.score[middle] > before + 0.05


@pytest.mark.parametrize(("others", "helps"), [(6, True), (4, False)])
def test_the_run_learns_whether_edits_help(others, helps):
    run = Run(5)
    for _ in range(20):
        run.add([0], others, range(100))
    untested, elsewhere = run.add([0], 5, []), run.add([0], 5, [], operator="tune")
    gain = run.ranking().gain
    assert (gain[untested] > 0.03, gain[untested] > gain[elsewhere]) == (helps, helps)


def test_tasks_that_an_edit_saw_are_no_proof_of_it():
    run, shown = Run(3), failures(3, 8)
    seen = frozenset(map(str, shown))
    child = run.add([0], lambda task: float(task in shown or task % 10 < 3), TASKS, shown=seen, targets=seen)
    assert run.ranking().gain[child] < 0.01


def test_the_scale_of_scores_changes_nothing():
    def ranked(scale):
        run = Run(4, range(40), scale)
        run.add([run.add([0], 6, range(30))], 5, range(10, 50))
        return run.ranking(), run.batch()

    (whole, batch), (scaled, same) = ranked(1.0), ranked(0.95)
    assert scaled.estimate.score == pytest.approx(whole.estimate.score)
    assert scaled.standing(1).score == pytest.approx(0.95 * whole.standing(1).score)
    assert (batch.row, list(batch.columns)) == (same.row, list(same.columns))


def test_partial_scores_count_for_what_they_are():
    run = Run(lambda task: 0.3 + task % 5 / 10)
    run.add([0], lambda task: 0.4 + task % 5 / 10, range(150))
    assert [run.ranking().standing(row).score for row in (0, 1)] == pytest.approx([0.5, 0.6], abs=0.02)


def test_intervals_hold_the_truth_about_as_often_as_they_say():
    random, held = Random(0), []
    for _ in range(40):
        truth = [[float(random.random() < 0.5) for _ in TASKS]]
        run = Run(truth[0].__getitem__, range(40))
        for row in range(4):
            parent, fix, harm = random.randint(0, row), random.choice((0, 0.1, 0.3)), random.choice((0, 0, 0.1))
            truth.append([abs(x - (random.random() < (harm if x else fix))) for x in truth[parent]])
            run.add([parent], truth[-1].__getitem__, random.sample(range(60), 24))
        ranking = run.ranking()
        held += [low <= np.mean(x) <= high for n, x in enumerate(truth) for low, high in [ranking.standing(n).interval]]
    assert np.mean(held) > 0.88


def test_the_models_gradients_are_those_of_its_predictions():
    run = Run(4, [])
    run.add([run.add([run.add([0], 0, [])], 0, []), run.add([0], 0, [])], 0, [], operator=STACK)
    point, cells = (
        np.random.default_rng(0).uniform(0.05, 0.3, 11),
        np.array([[4, 4, 2, 3], [0, 1, 0, -1], [1, 0, 0, 0]]),
    )
    expected, gradient = Model(run.table, point).predict(*cells)
    nudged = [Model(run.table, point + 1e-6 * step).predict(*cells)[0] for step in np.eye(len(point))]
    assert pytest.approx(gradient, abs=1e-4) == (np.array(nudged) - expected).T / 1e-6


def test_an_earlier_estimate_only_saves_time():
    run = Run(4, range(40))
    run.add([0], 6, range(20))
    earlier = run.ranking().estimate
    run.add([1], 7, range(24))
    assert Ranking(run.table, POLICY, Preferences(), earlier).value == pytest.approx(run.ranking().value, abs=0.03)


def test_rollouts_go_to_the_undecided_rival_and_never_to_a_task_that_it_saw():
    run = Run(3)
    run.add([0], 5, TASKS)
    run.add([0], 0, range(30))
    rival = run.add([0], 5, range(2, 8), shown=frozenset(map(str, range(8, 100))))
    batch = run.batch()
    assert batch.row == rival
    assert not {int(run.table.tasks[column]) for column in batch.columns} & set(range(2, 100))


def test_nothing_is_run_once_the_table_is_full():
    run = Run(3)
    run.add([0], 3, TASKS)
    assert run.batch() is None


def test_a_helpful_side_line_is_offered_for_stacking_and_its_gain_carries_over():
    run = Run(3)
    leader, side = run.add([0], 6, range(100)), run.add([0], 5, range(100))
    run.add([0], 2, range(100))
    assert run.ranking().side_lines() == [(side, 0)]
    stack = run.add([leader, side], 0, [], operator=STACK)
    assert run.ranking().gain[stack] > 0.08


@pytest.mark.parametrize(("level", "best"), [(9, 1), (7, 0)])
def test_a_saving_wins_only_where_the_score_holds(level, best):
    run = Run(9)
    run.add([0], level, TASKS, usd=0.1)
    assert run.ranking(tolerance=0.05).best == best


def test_a_candidate_that_breaks_a_task_that_must_pass_never_leads():
    run = Run(3)
    run.add([0], lambda task: float(task != 0), TASKS)
    assert (run.ranking().best, run.ranking(must_pass={"0"}).best, run.ranking(must_pass={"0"}).front()) == (1, 0, [0])


def test_cost_allows_for_the_size_of_the_tasks_that_a_candidate_met():
    table = Table(list("abcd"))
    for name, parents, costs in (("c0", (), {"a": 1, "b": 1, "c": 9, "d": 9}), ("c1", ("c0",), {"a": 2, "b": 2})):
        table.add_candidate(Candidate(name, "", parents))
        for task, usd in costs.items():
            table.add_rollout(Rollout(name, task, 0, 1, cost_usd=usd))
    seed, child = mean_per_task(table, "cost_usd")
    assert seed == pytest.approx(5)
    assert 6 < child <= 10


@pytest.mark.parametrize(("free_tasks", "mean"), [(0, 1), (1, 0.75), (4, 0)])
def test_one_free_rollout_does_not_make_a_candidate_free(free_tasks, mean):
    run = Run(5)
    run.add([0], 5, range(free_tasks), usd=0)
    assert mean_per_task(run.table, "cost_usd")[1] == pytest.approx(mean)


@pytest.mark.parametrize(("crash", "mean"), [(0.1, 2), (10, 4)])
def test_a_crash_can_add_to_the_cost_but_never_saves(crash, mean):
    table = Table(list("abcd"))
    for name, parents, costs in (("c0", (), (1, 1, 1, 1)), ("c1", ("c0",), (2, 2, 2, crash))):
        table.add_candidate(Candidate(name, "", parents))
        for task, usd in zip("abcd", costs, strict=True):
            table.add_rollout(Rollout(name, task, 0, 0, cost_usd=usd, crashed=usd == crash))
    assert mean_per_task(table, "cost_usd") == pytest.approx([1, mean])


@pytest.mark.parametrize(
    ("lines", "fixes", "each", "wanted"),
    [(1, 3, 0.01, 1), (2, 0, 0.01, 4), (5, 0, 0.01, 4), (5, 8, 0.01, 24), (1, 1, 0.0001, 24)],
)
def test_more_failures_are_shown_where_they_get_worked_on_or_cost_little(lines, fixes, each, wanted):
    run = Run(3)
    for count in (8, 10) * 5:
        shown = failures(3, count)
        fields = {"targets": frozenset(map(str, shown)), "effort": 0.03 + each * count}
        fields["source"] = "".join(f"rule {number}\n" for number in range(lines))
        run.add([0], lambda task, fixed=shown[:fixes]: float(task in fixed), shown, **fields)
    assert failures_to_show(run.ranking(), POLICY) == wanted


def test_a_poor_reflectors_rare_fix_still_takes_the_lead_at_a_high_score():
    run = Run(9)
    for task in failures(9, 12):
        run.add([0], 9, [task], targets=frozenset({str(task)}))
    fix = run.add([0], 10, [199], targets=frozenset({"199"}))
    assert run.ranking().leader == fix


def test_the_chance_that_an_edit_breaks_everything_is_no_reason_to_measure_it():
    run = Run(8)
    for task in failures(8, 3):
        run.add([0], 8, [task], targets=frozenset({str(task)}))
    ranking, price = run.ranking(), 0.002
    assert ranking.gain_error[1] > 0.1
    assert next_batch(ranking.estimate, ranking.value, lambda *_: price, POLICY).worth < 1


def test_breaks_are_not_put_down_to_luck_where_no_shown_failure_ever_passes():
    run, shown = Run(9, range(100)), failures(9, 8)
    for _ in range(6):
        run.add([0], 9, shown, targets=frozenset(map(str, shown)))
    cheap = run.add([0], 8, [task for task in range(100) if task % 10 < 9], usd=0.5)
    assert run.ranking().gain[cheap] < -0.06


def test_a_saving_does_not_take_the_lead_on_a_few_tasks():
    run = Run(9, range(40))
    run.add([0], 9, range(8), usd=0.5)
    assert run.ranking(tolerance=0.05).best == 0


scores = st.sampled_from([0.0, 0.0, 1.0, 1.0, 0.5, 1e-9])
edits = st.tuples(
    st.integers(0, 9), st.integers(0, 9), scores, scores, st.integers(0, 200), st.sampled_from([0, 1, 99])
)


@given(scores, st.lists(edits, max_size=8))
def test_any_table_gives_finite_scores_and_a_best_on_the_front(seed_score, children):
    run = Run(lambda _: seed_score, range(3))
    for row, (first, second, odd, even, count, usd) in enumerate(children, 1):
        parents, targets = list(dict.fromkeys([first % row, second % row])), frozenset(map(str, range(count % 7)))
        run.add(parents, lambda task, both=(even, odd): both[task % 2], range(count), usd, targets=targets)
    ranking = run.ranking(tolerance=0.05)
    assert ranking.best in ranking.front()
    standings = [ranking.standing(row) for row in range(len(children) + 1)]
    assert all(0 <= x.interval[0] <= x.score <= x.interval[1] <= 1 and np.isfinite(x.cost_usd) for x in standings)
    batch = run.batch()
    assert batch is None or not run.table.ran[batch.row, batch.columns].any()


@pytest.mark.parametrize(("lost", "best"), [((), 1), ((3,), 0)])
def test_a_saving_that_loses_no_task_of_a_fair_sample_is_best(lost, best):
    run = Run(9, range(32))
    run.add([0], lambda task: float(task % 10 < 9 and task not in lost), range(32), usd=0.8)
    assert run.ranking(tolerance=0.05).best == best
