"""Chooses the next rollouts: those most likely, for their price, to change which candidate leads."""

import math
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from nooa_opt.search.estimator import Estimate, rollout_variance
from nooa_opt.search.policy import Policy
from nooa_opt.search.table import NOBODY, Array

# One batch seldom changes a decision, so each is judged as the start of up to this many.
_LOOK_AHEAD = np.array([1, 2, 4, 8, 16])
_erfc = np.vectorize(math.erfc, otypes=[float])


class Batch(NamedTuple):
    row: int
    columns: Array  # the most telling first
    worth: float  # the gain in the leader's value that they are expected to bring, over their price


def next_batch(
    estimate: Estimate, value: Array, price: Callable[[int, bool], float], policy: Policy, busy: Collection[int] = ()
) -> Batch | None:
    """The best buy by the knowledge gradient, or None if no contender has a task left.

    `value` is each row's score, less what it pays for its cost, or minus infinity for one that may not lead.
    `price(row, new)` is that of one rollout, on a task that an ancestor has run or on a `new` one.
    """
    leader, model = int(value.argmax()), estimate.model
    behind = np.minimum(value[leader] - value, 10)
    leads = _leads(estimate, leader)
    moved = leads @ estimate.covariance
    hope = expected_overtaking(behind, np.sqrt(np.maximum((moved * leads).sum(1), 0)))
    rivals = [int(row) for row in np.argsort(-hope.round(9), kind="stable")[: policy.contenders] if hope[row] > 0]
    rivals = [row for row in rivals if row not in busy]
    gaps = moved[rivals]
    batches = []
    for row in (*rivals, leader) if rivals and leader not in busy else rivals:
        for columns in _pools(estimate, row, policy.batch * _LOOK_AHEAD[-1]):
            sample = columns[: 4 * policy.batch]
            ancestors, before = estimate.cells.ancestor[row, sample], estimate.cells.before[row, sample]
            expected, gradients = model.predict(np.full(len(sample), row), ancestors, before)
            gradient, sizes = gradients.mean(0), np.minimum(policy.batch * _LOOK_AHEAD, len(columns))
            spread = gradient @ estimate.covariance @ gradient + rollout_variance(expected, policy).mean() / sizes
            gains = expected_overtaking(behind[rivals, None], np.abs(gaps @ gradient)[:, None] / np.sqrt(spread))
            worth = gains.max(0) / (sizes * price(row, bool(ancestors[0] == NOBODY)))
            batches.append(Batch(row, columns[: sizes[worth.argmax()]], float(worth.max())))
    return max(batches, key=lambda batch: batch.worth, default=None)


def expected_overtaking(behind: Array, error: Array) -> Array:
    """The mean of max(0, X), where X is normal with mean -`behind` and standard deviation `error`."""
    z = behind / np.maximum(error, 1e-12)
    gain: Array = error * (np.exp(-(z**2) / 2) / math.sqrt(math.tau) - z * _erfc(z / math.sqrt(2)) / 2)
    return gain


def _leads(estimate: Estimate, leader: int) -> Array:
    """How each row's lead over the leader moves with each parameter, as far as that is a ground for hope.

    Most of a rate's error comes from the chance that it is large. Where that would only hurt the row, the most to hope
    for is a rate of zero.
    """
    model = estimate.model
    leads = model.gradient[:-1] - model.gradient[leader]
    room_below = np.minimum(1, model.parameters / np.sqrt(estimate.covariance.diagonal()))
    return np.asarray(np.where(leads < 0, leads * room_below, leads))


def _pools(estimate: Estimate, row: int, most: int) -> Iterator[Array]:
    """The tasks that the row could run as fair evidence: its ancestors' failures, their passes, and new tasks.

    Those of the nearest ancestor come first. Ties keep the table's order, so that rivals meet the same tasks.
    """
    cells = estimate.cells
    unused, new = ~(cells.ran[row] | cells.fitted[row]), cells.ancestor[row] == NOBODY
    failed = cells.before[row] < max(estimate.score[row], 1e-9)
    for pool in (~new & failed, ~new & ~failed, new):
        if (columns := np.flatnonzero(unused & pool)).size:
            yield columns[np.argsort(-cells.ancestor[row, columns], kind="stable")][:most]
