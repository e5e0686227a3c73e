"""Chooses the kind of change to ask for, because a reflector left alone changes only text."""

from collections import Counter

from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import is_predict, lost_on_lineage, model_driven, scope_of
from nooa_opt.rewrite.changes import changes
from nooa_opt.rewrite.surfaces import Surface

# Each kind is worded in prompts/kinds.md, and needs these surfaces to be open.
NEEDS: dict[str, tuple[Surface, ...]] = {
    "docstring": ("docstring",),
    "signature": ("signature",),
    "helper": ("helper",),
    "verify": ("helper",),
    "split": ("strategy", "helper"),
    "strategy": ("strategy",),
    "context": ("context",),
    "model": ("model",),
}
REMEMBERED = 6  # recent losses, each of which makes its surfaces less likely


def choose_kind(situation: Situation) -> str:
    surfaces = set(scope_of(situation).surfaces)
    lost: Counter[Surface] = Counter()
    for child in lost_on_lineage(situation)[-REMEMBERED:]:
        before = situation.candidates[child.parents[0]].source
        lost.update({surface for change in changes(before, child.source) for surface in change.surfaces})
    fits = {kind: fit for kind, fit in _fits(situation).items() if surfaces.issuperset(NEEDS[kind])}
    weights = [fit / (1 + lost[NEEDS[kind][0]] / 2) + 1e-9 for kind, fit in fits.items()]
    return situation.random.choices(list(fits), weights)[0]


def _fits(situation: Situation) -> dict[str, float]:
    """How well each kind suits the failures."""
    methods = model_driven(situation.parent.source).values()
    crashed = any(rollout.crashed for rollout in situation.failures)
    long = any(rollout.calls > len(methods) + 2 for rollout in situation.failures)
    several = any(rollout.calls > 1 for rollout in situation.failures)
    # Numbers and structures can be computed and checked. Labels and free text mostly cannot.
    exact = any(not isinstance(situation.tasks[x.task].expected, str | bool) for x in situation.failures)
    predicts = any(map(is_predict, methods))
    return {
        "docstring": 5,
        "signature": 1.5 if predicts else 0.5,
        "helper": 1 + 2 * (exact or crashed or long),
        "verify": 0.5 + 1.5 * (exact or crashed),
        "split": 0.5 + (long or exact),
        "strategy": 2 if exact and predicts else 0.3,
        "context": 2 if long else 0.5 if several else 0.1,
        "model": 1.5 * (len(situation.models.allowed) > 1),
    }
