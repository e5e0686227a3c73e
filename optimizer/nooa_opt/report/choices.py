"""The members of the front as choices: a sentence on what each offers, and the command that ships it."""

from dataclasses import dataclass

from nooa_opt.records import SEED, Comparison, Outcome, Standing
from nooa_opt.report import words
from nooa_opt.report.evidence import cost_of
from nooa_opt.report.review import held_out, supported

_FRACTIONS = ("half", "a third of", "a quarter of", "a fifth of", "a sixth of", "a seventh of", "an eighth of")
_NEAR = 0.05  # how far a ratio may be from the round one that names it


@dataclass(frozen=True)
class Choice:
    id: str
    sentence: str
    command: str  # none for the seed, nor for a candidate that the held-out test found worse


def choices(outcome: Outcome) -> list[Choice]:
    """The best first, and then the others from the dearest down. There are none while the seed stands alone."""
    members = {one.id: one for one in (outcome.best, *reversed(outcome.front))}
    return [_choice(outcome, one) for one in members.values()] if members.keys() != {SEED} else []


def ship_command(outcome: Outcome, candidate: str) -> str:
    return f"nooa-opt apply {candidate} --run {outcome.run}" + ("" if supported(outcome, candidate) else " --force")


def _choice(outcome: Outcome, member: Standing) -> Choice:
    if member.id == SEED:
        return Choice(SEED, f"{SEED} is your agent as it is, at {words.cost(member, outcome.cost_unit)} per task.", "")
    test = held_out(outcome, member.id)
    sentence = _tested(test, outcome.cost_unit) if test else _untested(outcome, member)
    return Choice(member.id, sentence, "" if test and test.verdict == "worse" else ship_command(outcome, member.id))


def _tested(test: Comparison, unit: str) -> str:
    low, high = test.interval
    figures = f"{test.pick.score:.0%} against {test.seed.score:.0%}"
    loss = f"{figures}; it could be up to {-100 * low:.1f} points worse"
    if test.must_pass_broken:
        claim, figures = "does worse than the seed", f"it fails {test.must_pass_broken[0]}, which must pass"
    elif low > 0:
        claim = f"scores {100 * test.gain:.0f} points more than the seed"
    elif high < 0:
        claim = f"scores {-100 * test.gain:.0f} points less than the seed"
    else:
        claim, figures = "cannot be told from the seed", loss
        if test.verdict == "cheaper" and not test.gain:
            claim = "got the same score as the seed"
    time = "" if test.time_ratio is None else f", and is faster, taking {_share(test.time_ratio)} the time"
    cost = _cost_against(test.pick, test.seed, unit)
    return f"{test.pick.id} {claim} on held-out tasks ({figures}), {cost}{time}."


def _untested(outcome: Outcome, member: Standing) -> str:
    """Against the best, unless it is the best."""
    other = outcome.seed if member.id == outcome.best.id else outcome.best
    name = "the seed" if other.id == SEED else other.id
    figures = f"about {member.score:.0%} against {other.score:.0%}"
    if other.id in ties(outcome, member.id):
        claim = f"is tied with {name} in the search ({figures}, too close to call)"
    else:
        claim = f"scored {figures} for {name} in the search"
    cost = _cost_against(member, other, outcome.cost_unit)
    return f"{member.id} {claim}, {cost}, but has had no held-out test."


def ties(outcome: Outcome, candidate: str) -> list[str]:
    """The members of the front whose scores cannot be told from its own. Only the cheaper of two records that."""
    dearer = {name for one in outcome.front if one.id == candidate for name in one.tied_with}
    return [one.id for one in outcome.front if one.id in dearer or candidate in one.tied_with]


def _cost_against(member: Standing, other: Standing, unit: str) -> str:
    ours, theirs = cost_of(member, unit), cost_of(other, unit)
    if not ours:
        return "at no model cost"
    if not theirs:
        return f"at {words.cost(member, unit)} per task"
    return "at about the same cost" if abs(ours / theirs - 1) < _NEAR else f"at {_share(ours / theirs)} the cost"


def _share(ratio: float) -> str:
    if ratio > 1:
        return f"{ratio:.1f} times"
    named = (name for parts, name in enumerate(_FRACTIONS, 2) if abs(ratio * parts - 1) < _NEAR)
    return next(named, f"{100 * ratio:.2g}% of")
