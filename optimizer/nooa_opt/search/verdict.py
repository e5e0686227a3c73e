"""Compares a pick with the seed on the sealed test tasks."""

from collections.abc import Sequence

from nooa_opt import stats
from nooa_opt.records import Comparison, Rollout, VerdictName

# A cheaper pick counts as no worse when a loss of more than this is ruled out.
NO_WORSE_MARGIN = 0.10
CHEAPER_BELOW = 0.9


def compare(seed: Sequence[Rollout], pick: Sequence[Rollout], by_tokens: bool) -> Comparison:
    """The two sequences hold the same tasks in the same order."""
    differences = [ours.score - theirs.score for ours, theirs in zip(pick, seed, strict=True)]
    gain = sum(differences) / len(differences)
    low, high = stats.paired_interval(differences)
    costs = ([rollout.tokens if by_tokens else rollout.cost_usd for rollout in side] for side in (pick, seed))
    ratio, ratio_interval = stats.ratio_interval(*costs)
    verdict: VerdictName = "inconclusive"
    if low > 0:
        verdict = "improved"
    elif high < 0:
        verdict = "worse"
    elif ratio_interval[1] < CHEAPER_BELOW and low > -NO_WORSE_MARGIN:
        verdict = "cheaper"
    standings = (stats.standing(side[0].candidate, side) for side in (seed, pick))
    return Comparison(verdict, next(standings), next(standings), gain, (low, high), ratio, ratio_interval)
