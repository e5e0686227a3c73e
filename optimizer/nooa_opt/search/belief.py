"""What the paired rollouts of a race say so far about a child's gain over its rival."""

import math
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["aimed", "failed", "passed"]


@dataclass
class Stratum:
    """Tasks of one kind: the failures that the child aims at, the rival's other failures, or its passes."""

    share: float
    expected: float  # the change that luck alone brings: some failures pass on a rerun, and some passes fail
    confidence: float  # how many observations that expectation is worth
    changes: list[float] = field(default_factory=list)

    @property
    def weight(self) -> float:
        return self.confidence + len(self.changes)

    @property
    def mean(self) -> float:
        return (self.expected * self.confidence + sum(self.changes)) / self.weight

    @property
    def variance(self) -> float:
        """Of this stratum's part in the whole gain. A quarter of a flip is assumed, so it is never zero."""
        square = (abs(self.expected) * self.confidence + sum(change**2 for change in self.changes) + 0.25) / self.weight
        return self.share**2 * max(square - self.mean**2, 0.25 / self.weight) / (self.weight + 1)


def gain(strata: dict[Kind, Stratum]) -> tuple[float, float]:
    """The estimated change in score over all tasks, and its standard error."""
    parts = strata.values()
    return sum(part.share * part.mean for part in parts), math.sqrt(sum(part.variance for part in parts))


def most_telling(strata: dict[Kind, Stratum], available: dict[Kind, int], count: int) -> list[Kind]:
    """The kinds of the next tasks to run: each is the one that most narrows the estimate."""
    chosen: list[Kind] = []
    for _ in range(min(count, sum(available.values()))):
        open_kinds = [kind for kind in strata if available[kind] > chosen.count(kind)]
        chosen.append(
            max(
                open_kinds,
                key=lambda k: strata[k].variance / (strata[k].weight + chosen.count(k)) ** 2 * strata[k].weight,
            )
        )
    return chosen
