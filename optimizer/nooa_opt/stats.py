"""Means and intervals for scores between 0 and 1."""

import math
from collections.abc import Sequence
from statistics import fmean

from nooa_opt.records import Interval, Rollout, Standing

Z95 = 1.96


def score_interval(scores: Sequence[float]) -> Interval:
    """A 95% interval for the mean."""
    return _padded_interval([(score, 1.0) for score in scores], fmean(scores))


def rate_interval(rate: float, count: int) -> Interval:
    """A 95% interval for a score that was estimated, as if it were the share of `count` tasks passed."""
    return _padded_interval([(1.0, rate * count), (0.0, (1 - rate) * count)], rate)


def paired_interval(differences: Sequence[float]) -> Interval:
    """A 95% interval for the mean difference, with half a pair added in each of four cells (Agresti and Min)."""
    added = [(-1.0, 0.5), (0.0, 1.0), (1.0, 0.5)]
    low, high = _normal_interval([(difference, 1.0) for difference in differences] + added)
    return max(-1.0, low), min(1.0, high)


def ratio_interval(costs: Sequence[float], baseline: Sequence[float]) -> tuple[float, Interval]:
    """The ratio of two paired mean costs, and its 95% interval by the delta method."""
    if not any(baseline):
        return 1.0, (1.0, 1.0)
    ratio = sum(costs) / sum(baseline)
    squares = sum((cost - ratio * base) ** 2 for cost, base in zip(costs, baseline, strict=True))
    margin = Z95 * math.sqrt(squares / max(1, len(costs) - 1) / len(costs)) / fmean(baseline)
    return ratio, (max(0.0, ratio - margin), ratio + margin)


def standing(candidate: str, rollouts: Sequence[Rollout]) -> Standing:
    scores = [rollout.score for rollout in rollouts]
    return Standing(
        id=candidate,
        score=fmean(scores),
        interval=score_interval(scores),
        cost_usd=fmean(rollout.cost_usd for rollout in rollouts),
        tokens=fmean(rollout.tokens for rollout in rollouts),
        seconds=fmean(rollout.seconds for rollout in rollouts),
        tasks=len(rollouts),
    )


def _padded_interval(weighted: list[tuple[float, float]], mean: float) -> Interval:
    """Two more wins and losses (Agresti and Coull) keep it honest on few tasks."""
    low, high = _normal_interval([*weighted, (0.0, 2.0), (1.0, 2.0)])
    return max(0.0, min(low, mean)), min(1.0, max(high, mean))


def _normal_interval(weighted: list[tuple[float, float]]) -> Interval:
    total = sum(weight for _, weight in weighted)
    mean = sum(value * weight for value, weight in weighted) / total
    variance = sum((value - mean) ** 2 * weight for value, weight in weighted) / total
    margin = Z95 * math.sqrt(variance / total)
    return mean - margin, mean + margin
