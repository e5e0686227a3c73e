"""What operators read from the run so far."""

import re
from functools import lru_cache

from nooa_opt.operators.base import Situation
from nooa_opt.records import PARE, SEED, Candidate
from nooa_opt.rewrite import outline as read
from nooa_opt.rewrite.scope import Scope
from nooa_tasks.wording import clipped

LESSONS = 4
_QUOTATION = re.compile(r"""(?<!\w)(?:"[^"]*[ \d][^"]*"|'[^']*[ \d][^']*'|“[^”]*”)""")

_scope = lru_cache(maxsize=4)(Scope)


def scope_of(situation: Situation) -> Scope:
    return _scope(situation.candidates[SEED].source, situation.settings.only, situation.settings.freeze)


def model_driven(source: str) -> dict[str, read.Function]:
    """The methods that the model implements, by qualified name."""
    return {name: symbol.node for name, symbol in read.outline(source).items() if read.is_model_driven(symbol.node)}


def is_predict(method: read.Function) -> bool:
    return "PredictStrategy" in read.names_in(*method.decorator_list)


def ancestors(situation: Situation, candidate: Candidate) -> set[str]:
    """The ids of a candidate and of all that it descends from."""
    found: set[str] = set()
    waiting = [candidate.id]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += situation.candidates[name].parents
    return found


def lost_on_lineage(situation: Situation) -> list[Candidate]:
    """The children of the parent and of its ancestors that lost their races, oldest first.

    A paring that lost is left out: it tried no idea, and only showed that a winner needs its text.
    """
    line = ancestors(situation, situation.parent)
    lost = (situation.candidates[name] for name, decision in situation.decisions.items() if not decision.accepted)
    return [
        child for child in lost if child.operator != PARE and child.id not in line and line.intersection(child.parents)
    ]


def tries(situation: Situation, operator: str) -> int:
    """How often an operator has been tried on this parent."""
    parent = situation.parent.id
    children = sum(x.operator == operator and x.parents[:1] == (parent,) for x in situation.candidates.values())
    return children + sum(x.operator == operator and x.parent == parent for x in situation.rejections)


def lessons(situation: Situation) -> list[str]:
    """What already failed on this lineage, a line each."""
    lost = [child for child in lost_on_lineage(situation) if child.operator not in ("examples", "merge")]
    drafts = [x for x in situation.rejections if x.parent == situation.parent.id and x.draft and x.operator != PARE]
    lines = [f"{brief(child.reason)} Result: {situation.decisions[child.id].why}." for child in lost[-LESSONS:]]
    return list(dict.fromkeys([*lines, *(f"Refused: {brief(last.why)}" for last in drafts[-1:])]))


def brief(reason: str) -> str:
    """One line without quotations, which may be from a task that this lineage has not been shown."""
    return clipped(_QUOTATION.sub("(quote)", " ".join(reason.split())))
