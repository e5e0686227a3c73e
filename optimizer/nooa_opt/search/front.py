"""Pareto logic over score and cost."""

from collections.abc import Callable, Iterable

from nooa_opt.records import Standing

Cost = Callable[[Standing], float]


def non_dominated(standings: Iterable[Standing], cost: Cost) -> list[Standing]:
    """Those that no other matches on both score and cost, cheapest first. Of equals, the first stays."""
    front: list[Standing] = []
    for standing in sorted(standings, key=lambda standing: (cost(standing), -standing.score)):
        if not front or standing.score > front[-1].score:
            front.append(standing)
    return front


def hypervolume(front: list[Standing], cost: Cost, most: float) -> float:
    """The share of the box of scores 0 to 1 and costs 0 to `most` that the front dominates."""
    volume = below = 0.0
    for standing in front:
        volume += (standing.score - below) * (max(0.0, 1 - cost(standing) / most) if most else 1.0)
        below = standing.score
    return volume
