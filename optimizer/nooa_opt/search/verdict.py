"""Compares a pick with the seed on the sealed test tasks, and says what came of the run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import NormalDist

from nooa_opt import stats
from nooa_opt.records import SEED, Comparison, Outcome, Rollout, VerdictName
from nooa_opt.settings import Settings
from nooa_tasks import Task
from nooa_tasks.wording import clipped

CHEAPER_BELOW = 0.9
DOUBT = 0.05  # of the first look at the test. Each further look gets half, so all false gains together stay under it


def compare(
    tasks: Sequence[Task],
    seed: Sequence[Rollout],
    pick: Sequence[Rollout],
    cost: Callable[[Rollout], float],
    tolerance: float,
    earlier_looks: int = 0,
    time_counts: bool = False,
) -> Comparison:
    """The three sequences hold the same tasks in the same order. A group of related tasks counts once, by its mean."""
    pairs = zip(tasks, seed, pick, strict=True)
    broken = tuple(task.id for task, theirs, ours in pairs if task.must_pass and ours.score < theirs.score)
    seed, pick = _by_group(tasks, seed), _by_group(tasks, pick)
    doubt = DOUBT / 2**earlier_looks
    z = NormalDist().inv_cdf(1 - doubt / 2)
    differences = [ours.score - theirs.score for ours, theirs in zip(pick, seed, strict=True)]
    low, high = stats.paired_interval(differences, z)
    ratio, ratio_interval = stats.ratio_interval(list(map(cost, pick)), list(map(cost, seed)), z)
    time_ratio, (_, slowest) = stats.ratio_interval([x.seconds for x in pick], [x.seconds for x in seed], z)
    faster = time_counts and slowest < CHEAPER_BELOW
    verdict: VerdictName = "inconclusive"
    if high < 0 or broken:
        verdict = "worse"
    elif low > 0:
        verdict = "improved"
    elif (faster or ratio_interval[1] < CHEAPER_BELOW) and low > -tolerance:
        verdict = "cheaper"
    before, after = (stats.standing(side[0].candidate, side) for side in (seed, pick))
    result = Comparison(verdict, before, after, after.score - before.score, (low, high), ratio, ratio_interval)
    result = replace(result, time_ratio=time_ratio if faster else None)
    return replace(result, confidence=1 - doubt, tolerance=tolerance, rows=len(tasks), must_pass_broken=broken)


def confirmed_runner_up(outcome: Outcome) -> str | None:
    """The one pick that may take the place of a best that the test did not confirm.

    Two picks double the chance of a false claim, to DOUBT. Further looks use that room for `improved`, so only
    `cheaper` gets a second chance.
    """
    verdicts = {test.pick.id: test.verdict for test in outcome.tests}
    if not verdicts or verdicts.get(outcome.best.id) in ("improved", "cheaper"):
        return None
    name = outcome.picks.get("plain", outcome.picks["cheapest"])
    enough = ("improved", "cheaper") if outcome.best.id == SEED else ("cheaper",)
    return name if verdicts.get(name) in enough else None


def limits_missed(outcome: Outcome, settings: Settings) -> Iterator[str]:
    best = next((test.pick for test in outcome.tests if test.pick.id == outcome.best.id), outcome.best)
    cost, unit = (best.cost_usd, "dollars") if outcome.cost_unit == "usd" else (round(best.tokens), "tokens")
    if settings.max_cost and cost > settings.max_cost:
        yield f"{best.id} misses --max-cost {settings.max_cost:g}: a task costs {cost:.4g} {unit}."
    if settings.max_latency and best.seconds > settings.max_latency:
        yield f"{best.id} misses --max-latency {settings.max_latency:g}: a task takes {best.seconds:.3g} seconds."


def cost_phrase(ratio: float, whose: str) -> str:
    return f"{ratio:{'.2f' if ratio >= 0.01 else '.1g'}} times {whose} cost" if ratio else "no model cost"


def summarize(outcome: Outcome, rewrites_tried: int, seed_rollouts: Sequence[Rollout]) -> str:
    """The verdict in a few sentences."""
    if outcome.best.id != SEED:
        sentences = [_about_best(outcome)]
    else:
        result = "No rewrite beat the seed" if rewrites_tried else "No rewrite was tried"
        sentences = [f"{result}. The search ended because {outcome.ended}."]
    others = (test for test in outcome.tests if test.pick.id != outcome.best.id)
    sentences += [f"{test.pick.id} {_claim(test)}." for test in others if test.verdict in ("improved", "cheaper")]
    if all(rollout.crashed for rollout in seed_rollouts):
        error = clipped(seed_rollouts[0].feedback.strip().rpartition("\n")[2], 300)
        sentences.append(f"The seed crashed on all {len(seed_rollouts)} tasks that it ran, first with: {error}")
    return " ".join(sentences)


def _by_group(tasks: Sequence[Task], rollouts: Sequence[Rollout]) -> list[Rollout]:
    groups = defaultdict(list)
    for task, rollout in zip(tasks, rollouts, strict=True):
        groups[task.group or task.id].append(rollout)
    return list(map(stats.mean_rollout, groups.values()))


def _claim(test: Comparison) -> str:
    if test.must_pass_broken:
        return f"is worse than the seed on {', '.join(test.must_pass_broken[:3])}, which must pass"
    saving = "cheaper" if test.time_ratio is None else "faster"
    return {
        "improved": "is better than the seed",
        "cheaper": f"is {saving} than the seed, and loses less than {100 * test.tolerance:g} points",
        "worse": "is worse than the seed",
    }.get(test.verdict, "cannot be told from the seed")


def _about_best(outcome: Outcome) -> str:
    best = outcome.best.id
    test = next((test for test in outcome.tests if test.pick.id == best), None)
    if test is None:
        cause = "no tasks were held out" if outcome.verdict == "unconfirmed" else "the limits left no room for the test"
        figures = f"{outcome.best.score:.0%} against the seed's {outcome.seed.score:.0%}"
        return f"{best} scored about {figures} in the search, which may be luck: {cause}."
    # The verdict turns on which side of zero an end lies, so rounding must not hide that.
    low, high = (f"{100 * end:+.{0 if abs(end) > 0.005 else 1}f}" for end in test.interval)
    count = test.pick.tasks
    tasks = f"{count} held-out tasks" if count >= test.rows else f"{test.rows} held-out tasks in {count} related groups"
    time = "" if test.time_ratio is None else f" and {test.time_ratio:.2f} times the time"
    again = "" if test.confidence == 1 - DOUBT else " The interval is wider because this test was opened before."
    return (
        f"{best} {_claim(test)}: {test.pick.score:.0%} against {test.seed.score:.0%} on {tasks}"
        f" ({100 * test.gain:+z.0f} points, {100 * test.confidence:.4g}% interval {low} to {high}),"
        f" at {cost_phrase(test.cost_ratio, 'the')}{time}.{again}"
    )
