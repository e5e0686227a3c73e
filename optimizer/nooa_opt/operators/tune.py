"""Turns one knob at a time, guided by a two-objective Optuna study of the run so far. It needs no reflector."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from nooa_opt.errors import BadInput
from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import ancestors, model_driven
from nooa_opt.operators.limits import LIMITS, is_hit
from nooa_opt.operators.sites import Site
from nooa_opt.records import Candidate, Goal, Proposal
from nooa_opt.rewrite.edits.knob_values import with_value
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.clients import client_of, has_address
from nooa_opt.rewrite.syntax.knobs import Knob, find_knobs
from nooa_opt.rewrite.trees.kinds import python_files
from nooa_opt.tree import Tree

RANDOM_TRIALS = 4  # before the study starts to model what it has seen
CODEACT_TRIAL = 250  # Predict rollouts' worth: 16 tasks at about eight times the cost, in half of what is left
_TURNED = "the knob that is turned"
_JUDGEMENTS = ("str", "bool")

_Moves = dict[Knob, list[Any]]


class Tune:
    name = "tune"

    def applies(self, situation: Situation) -> bool:
        return bool(_moves(situation))

    async def propose(self, situation: Situation) -> Proposal:
        parent = situation.parent
        knob, value = _suggest(situation, _moves(situation))
        reason = f"Set {knob.name} to {value}, from {knob.value}."
        after = parent.tree | {knob.file: with_value(parent.tree[knob.file], knob, value)}
        start = Proposal(parent.source, reason, (parent.id,), goal=_goal(situation, knob, value))
        return start.making(after, parent.tree)


@lru_cache(maxsize=1024)
def _knobs(tree: Tree, models: tuple[str, ...]) -> dict[str, Knob]:
    return {knob.name: knob for path, text in python_files(tree).items() for knob in _knobs_in(path, text, models)}


@lru_cache(maxsize=4096)
def _knobs_in(path: str, source: str, models: tuple[str, ...]) -> list[Knob]:
    try:
        return [replace(knob, file=path) for knob in find_knobs(source, models)]
    except BadInput:  # a rewrite has spoilt a marked constant; the seed's own marks were checked at the start
        return []


def _values(situation: Situation, candidate: Candidate) -> dict[str, Any]:
    return {name: knob.value for name, knob in _knobs(candidate.tree, situation.models.allowed).items()}


def _steps(situation: Situation) -> Iterator[tuple[Candidate, Candidate]]:
    """Each candidate that this operator made, with its parent."""
    made = (candidate for candidate in situation.candidates.values() if candidate.operator == Tune.name)
    return ((situation.candidates[child.parents[0]], child) for child in made)


def _moves(situation: Situation) -> _Moves:
    """The values that may pay for each open knob. No value is tried twice in a run."""
    if any(x.operator == Tune.name and x.parent == situation.parent.id for x in situation.rejections[-3:]):
        return {}
    tried = []
    for parent, child in _steps(situation):
        old, new = _values(situation, parent), _values(situation, child)
        tried += [
            (name, side[name]) for name in old.keys() & new.keys() if old[name] != new[name] for side in (old, new)
        ]
    scope, moves = situation.scope(), {}
    for knob in _knobs(situation.parent.tree, situation.models.allowed).values():
        if scope.allows(knob.symbol, knob.surface, knob.file):
            untried = [value for value in knob.choices if value != knob.value and (knob.name, value) not in tried]
            moves[knob] = [value for value in untried if _can_matter(situation, knob, value)]
    savings = {knob: [x for x in values if _goal(situation, knob, x) == "cost"] for knob, values in moves.items()}
    wanted = savings if situation.goal == "cost" and any(savings.values()) else moves
    return {knob: values for knob, values in wanted.items() if values}


def has_cheaper_model_to_try(situation: Situation) -> bool:
    moves = _moves(situation).items() if len(situation.models.allowed) > 1 else ()
    return any(knob.setting == "llm" and _goal(situation, knob, x) == "cost" for knob, values in moves for x in values)


def cheaper_models(situation: Situation, site: Site, times: float) -> Iterator[tuple[Knob, str]]:
    """The models that this method may use, and that cost so many times less than its own."""
    for knob in _knobs(situation.parent.tree, situation.models.allowed).values():
        if (knob.file, knob.symbol, knob.setting) == (site.path, site.symbol, "llm"):
            usable = (model for model in knob.choices if not _measured_elsewhere(situation, knob, model))
            yield from ((knob, x) for x in usable if times * _price(situation, x) < _price(situation, knob.value))


def _price(situation: Situation, model: str) -> float:
    """Not a number for an unknown one, which is then neither cheaper nor dearer."""
    price = situation.models.prices.get(situation.models.serving(model))
    return price.read + price.written if price else math.nan


def _can_matter(situation: Situation, knob: Knob, value: Any) -> bool:
    record = [rollout for rollout in situation.record.values() if rollout.calls]
    failing = any(rollout.score < 1 for rollout in situation.record.values())
    if knob.setting == "value":
        return True
    if not record:
        return False
    match knob.setting.rpartition(".")[2]:
        case limit if limit in LIMITS:
            return is_hit(situation, knob, value)
        case "llm" if situation.models.serving(knob.value) == value or _measured_elsewhere(situation, knob, value):
            return False
        case "llm" if "llm=CHEAP" in situation.parent.tree[knob.file] and _goal(situation, knob, value) == "cost":
            return False  # a cascade would escalate from the cheap model to itself
        case "strategy" if value == "CodeActStrategy":
            affordable = situation.spare_rollouts() >= CODEACT_TRIAL
            return (
                failing
                and affordable
                and not _was_restructured(situation)
                and _computes(situation.parent.tree[knob.file], knob.symbol)
            )
    return failing or _goal(situation, knob, value) == "cost"


def _was_restructured(situation: Situation) -> bool:
    """Whether a recipe has already given the model room to work."""
    return any(
        situation.candidates[x].operator in ("reason", "compute") for x in ancestors(situation, situation.parent)
    )


def _measured_elsewhere(situation: Situation, knob: Knob, model: str) -> bool:
    """Whether the run reaches this model directly, while the rewritten file would send it to the user's endpoint."""
    client = client_of(situation.parent.tree[knob.file], knob.symbol)
    routes = situation.models.routes
    by_address = ["api_base" in routes.get(name, {}) for name in (situation.models.serving(knob.value), model)]
    return bool(client and has_address(client)) and by_address == [True, False]


def _computes(source: str, symbol: str) -> bool:
    """Whether a method's result is of a kind that running code could get right: not a label, and not free text."""
    returns = model_driven(source)[symbol].returns
    if returns is None or read.called(returns) in _JUDGEMENTS:
        return False
    alias = read.outline(source).get(read.called(returns))
    return not read.names_in(alias.node if alias else returns) & {"Literal", "Enum", "StrEnum"}


def _goal(situation: Situation, knob: Knob, value: Any) -> Goal:
    if knob.setting == "llm":
        # A price says nothing of speed, so where time is to be saved, any other model may save it.
        hurried = situation.goal == "cost" and (situation.settings.goal == "latency" or situation.settings.max_latency)
        cheaper = bool(hurried) or _price(situation, value) < _price(situation, knob.value)
    elif knob.setting == "strategy":
        cheaper = value == "PredictStrategy"
    elif knob.setting == "value":
        cheaper = not situation.failures
    else:
        cheaper = knob.setting.rpartition(".")[2] not in ("temperature", "top_p") and value < knob.value
    return "cost" if cheaper else "score"


def _suggest(situation: Situation, moves: _Moves) -> tuple[Knob, Any]:
    """The knob that the study would turn next, and the open value that is nearest to its choice."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space: dict[str, optuna.distributions.BaseDistribution] = {
        knob.name: optuna.distributions.IntDistribution(0, len(knob.choices) - 1)
        if _is_ordered(knob)
        else optuna.distributions.CategoricalDistribution(range(len(knob.choices)))
        for knob in moves
    }
    by_name = {knob.name: knob for knob in moves}
    space[_TURNED] = optuna.distributions.CategoricalDistribution(list(by_name))
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=situation.random.getrandbits(32))
    study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
    for name, figures in _figures(situation).items():
        values = _values(situation, situation.candidates[name])
        places = {knob.name: _place(knob, values[knob.name]) for knob in moves if knob.name in values}
        params: dict[str, Any] = {key: place for key, place in places.items() if place is not None}
        if (child := situation.candidates[name]).operator == Tune.name:
            before = _values(situation, situation.candidates[child.parents[0]])
            if changed := [key for key in by_name if values.get(key) != before.get(key)]:
                params[_TURNED] = changed[0]
        distributions = {key: space[key] for key in params}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, values=figures))
    wanted = study.ask(space).params
    knob = by_name[wanted[_TURNED]]
    return knob, min(moves[knob], key=lambda value: abs(knob.choices.index(value) - wanted[knob.name]))


def _figures(situation: Situation) -> dict[str, list[float]]:
    """Gain and log cost, each against the nearest ancestor that was not tuned, so that other edits do not count."""
    figures: dict[str, list[float]] = {}
    for parent, child in _steps(situation):
        if decision := situation.decisions.get(child.id):
            gain, cost = figures.setdefault(parent.id, [0.0, 0.0])
            figures[child.id] = [gain + decision.gain, cost + math.log(max(decision.cost_ratio, 1e-3))]
    return figures


def _is_ordered(knob: Knob) -> bool:
    return all(type(value) in (int, float) for value in knob.choices)


def _place(knob: Knob, value: Any) -> int | None:
    if _is_ordered(knob) and type(value) in (int, float):
        return min(range(len(knob.choices)), key=lambda place: abs(knob.choices[place] - value))
    return knob.choices.index(value) if value in knob.choices else None
