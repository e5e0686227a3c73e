"""What operators read from the run so far."""

from nooa_opt.operators.base import Situation
from nooa_opt.records import STACK, Candidate
from nooa_opt.rewrite.syntax import outline as read
from nooa_tasks.wording import clipped

REMEMBERED = 12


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


def passed_over(situation: Situation) -> list[Candidate]:
    """The children of the parent and of its ancestors that have run, and are not part of it. Oldest first."""
    line = ancestors(situation, situation.parent)
    children = (situation.candidates[name] for name in situation.decisions if name not in line)
    return [child for child in children if line.intersection(child.parents)]


def tries(situation: Situation, operator: str) -> int:
    """How often an operator has been tried on this parent."""
    parent = situation.parent.id
    children = sum(x.operator == operator and x.parents[:1] == (parent,) for x in situation.candidates.values())
    return children + sum(x.operator == operator and x.parent == parent for x in situation.rejections)


def history(situation: Situation) -> list[str]:
    """The latest edits and findings, a line each: what was tried, whether the parent holds it, and the evidence."""
    line, lines = ancestors(situation, situation.parent), []
    for name, decision in situation.decisions.items():
        if (child := situation.candidates[name]).operator != STACK:
            fate = "in this source" if name in line else "dropped" if decision.fate == "dropped" else "not in it yet"
            lines.append(f"{name}, {fate}: {title(child.reason)} Result: {decision.why}.")
    findings = [f"Told to the user: {title(x.why)}" for x in situation.rejections if x.finding]
    refusals = [x for x in situation.rejections if x.parent == situation.parent.id and x.draft]
    return [*lines[-REMEMBERED:], *findings[-2:], *(f"Refused: {title(last.why)}" for last in refusals[-1:])]


def title(reason: str) -> str:
    """The first line, as a sentence."""
    first = clipped(reason.strip().partition("\n")[0].strip("#* "))
    return first if first.endswith((".", "…")) else f"{first}."
