"""Turns one knob at a time, guided by a two-objective Optuna study of the run so far. It needs no reflector."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from statistics import fmean, median
from typing import Any

from nooa_opt.errors import BadInput
from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import model_driven
from nooa_opt.records import Candidate, Goal, Proposal
from nooa_opt.rewrite.edits.knob_values import with_value
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.clients import client_of, has_address
from nooa_opt.rewrite.syntax.knobs import Knob, find_knobs
from nooa_opt.rewrite.trees.kinds import python_files
from nooa_opt.tree import Tree

RANDOM_TRIALS = 4  # before the study starts to model what it has seen
LONG_PROMPT = 4000  # tokens a call, above which printed output may be the cause
CODEACT_TRIAL = 250  # Predict rollouts' worth: 16 tasks at about eight times the cost, in half of what is left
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
    return {knob: values for knob, values in moves.items() if values}


def _can_matter(situation: Situation, knob: Knob, value: Any) -> bool:
    record = [rollout for rollout in situation.record.values() if rollout.calls]
    failing = any(rollout.score < 1 for rollout in situation.record.values())
    if knob.setting == "value":
        return True
    if not record:
        return False
    most = max(rollout.calls for rollout in record)
    match knob.setting.rpartition(".")[2]:
        case "max_iterations" | "max_retries" if value > knob.value:
            return bool(failing and most >= knob.value)
        case "max_iterations" | "max_retries":  # a lower limit should stop the stragglers, and not the usual rollout
            return bool(median(rollout.calls for rollout in record) <= value < most)
        case "max_stdout" if knob.kind == "default":
            return most > 1 and fmean(rollout.tokens / rollout.calls for rollout in record) > LONG_PROMPT
        case "llm" if situation.models.serving(knob.value) == value or _measured_elsewhere(situation, knob, value):
            return False
        case "strategy" if value == "CodeActStrategy":
            affordable = situation.spare_usd() >= CODEACT_TRIAL * situation.standing.cost_usd
            return failing and affordable and _computes(situation.parent.tree[knob.file], knob.symbol)
    return failing or _goal(situation, knob, value) == "cost"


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
        old, new = (situation.models.prices.get(situation.models.serving(name)) for name in (knob.value, value))
        cheaper = bool(old and new and new.read + new.written < old.read + old.written)
    elif knob.setting == "strategy":
        cheaper = value == "PredictStrategy"
    elif knob.setting == "value":
        cheaper = not situation.failures
    else:
        cheaper = knob.setting.rpartition(".")[2] not in ("temperature", "top_p") and value < knob.value
    return "cost" if cheaper else "score"


def _suggest(situation: Situation, moves: _Moves) -> tuple[Knob, Any]:
    """The open move nearest to what the study would try next."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space: dict[str, optuna.distributions.BaseDistribution] = {
        knob.name: optuna.distributions.IntDistribution(0, len(knob.choices) - 1)
        if _is_ordered(knob)
        else optuna.distributions.CategoricalDistribution(range(len(knob.choices)))
        for knob in moves
    }
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=situation.random.getrandbits(32))
    study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
    for name, figures in _figures(situation).items():
        values = _values(situation, situation.candidates[name])
        places = {knob.name: _place(knob, values[knob.name]) for knob in moves if knob.name in values}
        params = {key: place for key, place in places.items() if place is not None}
        distributions = {key: space[key] for key in params}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, values=figures))
    wanted = study.ask(space).params
    knobs = [knob for knob in moves if knob.choices[wanted[knob.name]] in moves[knob]] or list(moves)
    knob = situation.random.choice(knobs)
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
