"""Shares the spend among operators by what each has gained for it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random

from nooa_opt.records import Decision
from nooa_opt.search.population import Population

HALVING_WORTH = 0.03  # halving the cost earns an operator as much as three points of score
HOPE = 0.02  # the gain that an untried operator is credited with


def worth(decision: Decision) -> float:
    saving = -math.log2(min(1.0, max(decision.cost_ratio, 1 / 16)))
    return max(0.0, decision.gain) + HALVING_WORTH * saving if decision.accepted else 0.0


def pick_operator(names: Sequence[str], population: Population, busy: Sequence[str], random: Random) -> str:
    """Draw an operator, favouring gain for effort. `busy` names those whose proposals are still being tried."""
    gains: dict[str, float] = defaultdict(float)
    efforts: dict[str, list[float]] = defaultdict(list)
    for decision in population.decisions.values():
        operator = population.candidates[decision.candidate].operator
        gains[operator] += worth(decision)
        efforts[operator].append(decision.effort)
    for rejection in population.rejections:
        efforts[rejection.operator].append(rejection.effort)
    usual = sum(map(sum, efforts.values())) / max(1, sum(map(len, efforts.values()))) or 1.0
    # An operator that has gained nothing yet gets one try at a time.
    waiting = Counter(name for name in busy if not gains[name])
    rates = [(gains[name] + HOPE) / (sum(efforts[name]) + usual * (1 + 2 * waiting[name])) for name in names]
    return random.choices(names, [rate**3 for rate in rates])[0]
