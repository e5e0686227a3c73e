"""Estimates every candidate's score, with its uncertainty, from the whole table.

An edit fixes a share of its parent's failures and breaks a share of its passes:

    score(child) = score(parent) + fix_rate * (1 - score(parent)) - break_rate * score(parent)

So a rollout counts rightly whether it was chosen from the parent's failures, from its passes or at random, and it is
evidence about every edit since the last ancestor that ran the task. The rates are fitted together by weighted least
squares. Their priors are learnt for each operator, and enter by expectation propagation.
"""

from dataclasses import dataclass

import numpy as np

from nooa_opt.search.comparisons import Comparisons
from nooa_opt.search.policy import RATE_WIDTHS, RATES, Policy
from nooa_opt.search.table import Array, Table

# The parameters are luck, and then a fix rate and a break rate for each row. The seed's fix rate is its score.
LUCK = 0  # the share of results that are drawn afresh on any rerun
FIX, BREAK = slice(1, None, 2), slice(2, None, 2)

_LEVELS, _SPREADS = np.array(RATES), np.array(RATE_WIDTHS) ** 2
_VAGUE = np.gradient(_LEVELS)  # any rate is as likely as another
_ROUNDS, _ROUNDS_FROM_EARLIER = 12, 2
_FEW_CELLS = 4
_TINY = 1e-100  # keeps a product of chances above zero
_STEP = 0.7  # damping, without which the priors' updates can swing


class Model:
    """What one value of the parameters predicts, and the gradients of that."""

    def __init__(self, table: Table, parameters: Array) -> None:
        self.parameters, self._parents, rows = parameters, np.array(table.parents), len(table.parents)
        # A row with two parents has its own rates plus those of the edits that the second parent brings.
        self._merges = [row for row, candidate in enumerate(table.candidates) if len(candidate.parents) > 1]
        self._brought = np.zeros((len(self._merges), rows))
        for brought, row in zip(self._brought, self._merges, strict=True):
            brought[list(table.edits[row] - table.edits[table.parents[row]] - {row})] = 1
        rates = np.array([parameters[FIX], parameters[BREAK]])
        rates[:, self._merges] += rates @ self._brought.T
        self.fix, self.broken = np.clip(rates, 0, 1)
        # The last entry stands for NOBODY. `carry[c, a]` is how much of a change in ancestor a's score reaches c.
        self.score, self._carry = np.zeros(rows + 1), np.eye(rows + 1)
        for row, (parent, kept) in enumerate(zip(table.parents, 1 - self.fix - self.broken, strict=True)):
            self.score[row] = self.fix[row] + kept * self.score[parent]
            self._carry[row] += kept * self._carry[parent]
        before = self.score[self._parents]
        self.gradient = self._by_parameter(self._carry[:, :-1] * (1 - before), self._carry[:, :-1] * -before)

    def predict(self, candidate: Array, ancestor: Array, before: Array) -> tuple[Array, Array]:
        """Candidates' expected scores on tasks where these ancestors scored `before`, and the gradients."""
        surprise, lasting = before - self.score[ancestor], 1 - self.parameters[LUCK]
        carry = self._carry[candidate, ancestor]
        lost = self._carry[candidate, :-1] * self._carry[self._parents][:, ancestor].T * (lasting * surprise)[:, None]
        gradient = self.gradient[candidate] - (carry * lasting)[:, None] * self.gradient[ancestor]
        gradient -= self._by_parameter(lost, lost)
        gradient[:, LUCK] = -carry * surprise
        return self.score[candidate] + carry * lasting * surprise, gradient

    def _by_parameter(self, by_fix: Array, by_break: Array) -> Array:
        gradient = np.zeros((len(by_fix), len(self.parameters)))
        for rate, by_row in ((FIX, by_fix), (BREAK, by_break)):
            gradient[:, rate] = by_row + by_row[:, self._merges] @ self._brought
        return gradient


@dataclass(frozen=True)
class Estimate:
    """Scores are shares of full marks."""

    cells: Comparisons
    model: Model
    covariance: Array  # of the parameters
    priors: Array  # each parameter's prior as a normal one: its precision, and that times its mean
    levels: Array  # each parameter's chance of being at each of the RATES

    @property
    def score(self) -> Array:
        return self.model.score[:-1]

    def error(self, against: int | Array = -1) -> Array:
        """The standard error of each row's score, or of its difference from that of the row `against`."""
        gradient = self.model.gradient[:-1] - self.model.gradient[against]
        errors: Array = np.sqrt(np.maximum(((gradient @ self.covariance) * gradient).sum(1), 0))
        return errors


def estimate(table: Table, cost: Array, policy: Policy, earlier: Estimate | None = None) -> Estimate:
    """`cost` is each row's. An `earlier` estimate of the same table, made before it grew, only saves time."""
    cells = Comparisons(table)
    kinds, first_beliefs = _first_beliefs(table, cells, cost, policy)
    levels = _normalized(first_beliefs)
    mean, variance = _moments(levels, _LEVELS, _SPREADS)
    priors = np.array([1 / variance, mean / variance])
    if earlier:
        known = len(earlier.levels)
        mean[:known], priors[:, :known], levels[:known] = earlier.model.parameters, earlier.priors, earlier.levels
    for _ in range(_ROUNDS_FROM_EARLIER if earlier else _ROUNDS):
        model = Model(table, mean)
        precision, pull = _evidence(model, cells, policy)
        covariance = np.linalg.inv(precision + np.diag(priors[0]))
        variance = covariance.diagonal()
        # What all else says of each parameter, joined with what the run's other edits of its kind have been like.
        others = np.array(
            [np.maximum(1 / variance - priors[0], 0), covariance @ (pull + priors[1]) / variance - priors[1]]
        )
        by_kind = np.zeros((kinds.max() + 1, len(RATES)))
        np.add.at(by_kind, kinds, levels)
        unaimed, means, variances = _posterior(first_beliefs + np.maximum(by_kind[kinds] - levels, 0), *others)
        levels = _normalized(unaimed * _target_likelihood(table, model, cells, unaimed, policy))
        mean, variance = _moments(levels, means, variances)
        own = np.maximum(1 / variance - others[0], 1.0)
        priors += _STEP * (np.array([own, mean * (own + others[0]) - others[1]]) - priors)
        mean = np.clip(mean, 0, 1)
    return Estimate(cells, Model(table, mean), np.linalg.inv(precision + np.diag(priors[0])), priors, levels)


def mean_per_task(table: Table, measure: str) -> Array:
    """Each row's mean cost or time over all tasks, taking each cell as its task's size times its candidate's factor.

    A crash saves nothing, so it counts only if it took more than its row's other cells do. Cheap cells finish first,
    so until a row has a few, its saving on its parent counts only in part.
    """
    sound = table.ran & (table["crashed"] == 0)
    sound[0] |= table.ran[0] & ~sound[0].any()
    finished = np.where(sound.any(1), (table[measure] * sound).sum(1) / np.maximum(sound.sum(1), 1), np.inf)
    sound |= table[measure] > finished[:, None]
    amounts, size = table[measure] * sound, np.ones(len(table.tasks))
    for _ in range(3):
        factor = amounts.sum(1) / np.maximum(sound @ size, 1e-12)
        usual = factor.max() / 10 + 1e-12  # draws the size of a task that only free candidates ran towards 1
        size = (amounts.sum(0) + usual) / (factor @ sound + usual)
        size /= size[sound.any(0)].mean() if sound.any() else 1
    means: Array = amounts.sum(1) / np.maximum(sound @ size, 1e-12)
    lacking = 1 - sound.sum(1) / min(_FEW_CELLS, len(table.tasks))
    for row in np.flatnonzero(lacking[1:] > 0) + 1:
        means[row] += lacking[row] * max(0, means[table.parents[row]] - means[row])
    return means


def rollout_variance(expected: Array, policy: Policy) -> Array:
    variance: Array = np.maximum(expected * (1 - expected), policy.least_variance)
    return variance


def _first_beliefs(table: Table, cells: Comparisons, cost: Array, policy: Policy) -> tuple[Array, Array]:
    """For each parameter: a number that those of its kind share, and each level's weight, in edits."""
    kinds, weights = ["luck", "seed", "unused"], [policy.fix_prior, _VAGUE, _VAGUE]
    for row, candidate in enumerate(table.candidates[1:], 1):
        saves = cost[row] < policy.saving * cost[table.parents[row]]
        # Edits that fixed a task that they were shown are a kind apart, or a poor reflector's misses would tar them.
        on_target = cells.on_targets[1][row] > 0
        kinds += [f"fix {candidate.operator} {on_target}", f"break {candidate.operator} {on_target} {saves}"]
        breaks = policy.on_target_prior if on_target else policy.break_prior
        own = [policy.fix_prior, policy.saving_prior if saves else breaks]
        weights += [policy.stack_prior] * 2 if len(candidate.parents) > 1 else own
    return np.unique(kinds, return_inverse=True)[1], policy.prior_edits * _normalized(np.array(weights))


def _evidence(model: Model, cells: Comparisons, policy: Policy) -> tuple[Array, Array]:
    """The normal equations of the counts, with the model taken as linear near its present parameters."""
    candidate, ancestor, before, trials, passes = cells.counts
    expected, gradient = model.predict(candidate, ancestor, before)
    weighted = gradient.T * (trials / rollout_variance(expected, policy))
    return weighted @ gradient, weighted @ (passes / trials - expected + gradient @ model.parameters)


def _target_likelihood(table: Table, model: Model, cells: Comparisons, levels: Array, policy: Policy) -> Array:
    """How well each level of each parameter explains what the edits did to the failures that they were shown.

    That depends on the reflector's habits: whether it aims well, and how often it fixes those and nothing else. They
    are learnt too, given what the other evidence says in `levels`.
    """
    tried, fixed = (counts[:, None, None] for counts in cells.on_targets)
    weight, parent_score = 1 / (1 + np.maximum(tried - 1, 0) / policy.shown_tasks), model.score[table.parents]

    def chance(stays: Array) -> Array:
        stays = np.clip(stays, *policy.missed_anyway)
        result: Array = np.exp(weight * (fixed * np.log1p(-stays) + (tried - fixed) * np.log(stays)))
        return result

    def over_rows(chances: Array, prior: Array | float) -> Array:
        fit = np.log(prior) + np.log((chances * levels[FIX][:, None, :]).sum(2)).sum(0)
        return _normalized(np.exp(fit - fit.max()))

    # The chance that an edit misses a shown failure, by row, habit and fix rate.
    aims = np.array([np.ones(len(tried)), policy.aim[0] + policy.aim[1] / np.maximum(cells.targets.sum(1), 1)]).T
    misses = ((1 - _LEVELS)[:, None] * (1 - _LEVELS) ** aims[:, :, None, None]).reshape(len(aims), -1, len(RATES))
    by_habit = chance(misses * (1 - model.parameters[LUCK] * parent_score)[:, None, None])
    habits = over_rows(by_habit, np.outer([1 - policy.aims_well, policy.aims_well], policy.fix_prior).ravel())
    by_luck = chance((habits @ misses)[:, None, :] * (1 - np.outer(parent_score, _LEVELS))[:, :, None])
    likelihood = np.ones_like(levels)
    likelihood[LUCK], likelihood[FIX] = over_rows(by_luck, 1.0) + _TINY, habits @ by_habit
    likelihood[BREAK][((tried > 0) & (fixed == 0))[:, 0, 0], 0] *= policy.harmless_miss
    return likelihood


def _posterior(weights: Array, precision: Array, pull: Array) -> tuple[Array, Array, Array]:
    """Each level's chance, mean and variance, from a prior over the levels and a normal likelihood."""
    variances = 1 / (precision[:, None] + 1 / _SPREADS)
    means = (pull[:, None] + _LEVELS / _SPREADS) * variances
    fit = np.log(weights) + (means**2 / variances - _LEVELS**2 / _SPREADS + np.log(variances / _SPREADS)) / 2
    return _normalized(np.exp(fit - fit.max(1, keepdims=True))), means, variances


def _normalized(weights: Array) -> Array:
    chances: Array = weights / weights.sum(-1, keepdims=True)
    return chances


def _moments(chances: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    mean = (chances * means).sum(1)
    return mean, (chances * (variances + (means - mean[:, None]) ** 2)).sum(1)
