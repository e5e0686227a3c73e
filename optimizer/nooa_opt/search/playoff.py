"""Finds the best of several candidates on a common set of tasks, dropping those that fall behind."""

import math
from collections.abc import Awaitable, Callable, Sequence

Scores = Callable[[str, Sequence[str]], Awaitable[list[float]]]

ROUND = 4
# A candidate is dropped when it trails the leader by this many standard errors of their paired difference.
BEHIND = 1.2


async def play_off(names: Sequence[str], tasks: Sequence[str], scores_of: Scores, rollouts: int) -> list[str]:
    """The candidates still in after at most this many rollouts, best first. Ties keep their order."""
    scores: dict[str, list[float]] = {name: [] for name in names}
    for start in range(0, len(tasks), ROUND):
        batch = tasks[start : start + ROUND]
        rollouts -= len(batch) * len(scores)
        if len(scores) == 1 or rollouts < 0:
            break
        for name in scores:
            scores[name] += await scores_of(name, batch)
        leader = max(scores.values(), key=sum)
        scores = {name: own for name, own in scores.items() if not _trails(own, leader)}
    return sorted(scores, key=lambda name: -sum(scores[name]))


def _trails(own: list[float], leader: list[float]) -> bool:
    gaps = [ahead - behind for ahead, behind in zip(leader, own, strict=True)]
    return sum(gaps) > BEHIND * math.sqrt(sum(gap**2 for gap in gaps) + 1)
