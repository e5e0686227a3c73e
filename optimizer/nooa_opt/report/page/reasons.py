"""Finds which of the edits on the way to a candidate changed each symbol, so that a reason stands beside its code."""

from dataclasses import dataclass
from functools import cache, lru_cache

from nooa_opt.records import STACK
from nooa_opt.report.difference import Difference
from nooa_opt.report.review import Review, Step
from nooa_opt.rewrite.syntax.changes import Change
from nooa_opt.rewrite.trees.changes import tree_changes


@dataclass(frozen=True)
class Explained:
    changes: list[tuple[Change, list[Step]]]
    undone: list[Step]  # edits of which nothing is left


class Reasons:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._candidate = lru_cache(maxsize=4)(review.candidate)
        self._changed_by = cache(self._changes_of)

    def explain(self, difference: Difference) -> Explained:
        """A stack only joins other edits, and these give their own reasons."""
        steps = [step for step in difference.steps if step.operator != STACK]
        if len(difference.steps) == 1:
            return Explained([(change, difference.steps) for change in difference.changes], [])
        changes = [(change, [step for step in steps if self._made(step, change)]) for change in difference.changes]
        placed = {step for _, reasons in changes for step in reasons}
        return Explained(changes, [step for step in steps if step not in placed])

    def _made(self, step: Step, change: Change) -> bool:
        """A change to a whole file, such as a new one, is the work of every edit to that file."""
        changed = self._changed_by(step)
        if change.symbol == (change.file or self._review.agent.name):
            return any(file == change.file for file, _ in changed)
        return (change.file, change.symbol) in changed

    def _changes_of(self, step: Step) -> set[tuple[str, str]]:
        """Each file and symbol in which it differs from all of its parents."""
        child, *parents = (self._candidate(name).tree for name in (step.id or "", *step.parents))
        return set.intersection(*({(x.file, x.symbol) for x in tree_changes(parent, child)} for parent in parents))
