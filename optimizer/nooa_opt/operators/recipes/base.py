"""What the recipes share: each lists its moves, and makes the first that the run has not tried."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import ancestors
from nooa_opt.operators.recipes.data import with_named_data
from nooa_opt.operators.sites import Site
from nooa_opt.records import SEED, Candidate, Goal, Proposal
from nooa_opt.rewrite.edits.imports import are_importable
from nooa_opt.rewrite.edits.restructuring import tidied
from nooa_opt.tree import Tree

MEASURED = 16  # tasks of a parent, before a saving on it. Otherwise a chain of guesses would trade its score away
_DESIGNERS = {"retrieve", "reason", "compute", "vote", "examples"}  # operators that change how the model is asked


class Move(NamedTuple):
    reason: str  # also what tells it from other moves
    site: Site
    rewrite: Callable[[], str]  # gives the new text of the site's file
    goal: Goal = "score"
    on_each_design: bool = False  # it is worth another try once the model is asked in a new way
    twice: bool = False  # if it did no harm, it is worth making on one other parent, so that savings add up


class Recipe(ABC):
    name: str
    goal: Goal = "score"
    imports: tuple[str, ...] = ()  # the names that its code may use

    @abstractmethod
    def moves(self, situation: Situation) -> Iterator[Move]:
        """Those that suit the parent, the most promising first."""

    def applies(self, situation: Situation) -> bool:
        return self._next(situation) is not None

    async def propose(self, situation: Situation) -> Proposal:
        move, parent = self._next(situation), situation.parent
        assert move
        start = Proposal(parent.source, move.reason, (parent.id,), goal=move.goal)
        return start.making(_after(situation, move), parent.tree)

    def is_named(self, situation: Situation) -> bool:
        return any(self.name in map(str.strip, given.split(",")) for given in situation.settings.operator)

    def _next(self, situation: Situation) -> Move | None:
        if any(x.operator == self.name and x.parent == situation.parent.id for x in situation.rejections):
            return None
        is_measured = situation.standing.tasks >= MEASURED or situation.parent.id == SEED
        timely = (move for move in self.moves(situation) if move.goal == "score" or is_measured)
        untried = (move for move in timely if not _was_tried(situation, move))
        possible = (move for move in untried if are_importable(move.site.source, self.imports))
        return next((move for move in possible if _is_in_scope(situation, move)), None)


def _after(situation: Situation, move: Move) -> Tree:
    site = move.site
    after = situation.parent.tree | {site.path: tidied(site.source, move.rewrite(), site.owner)}
    return with_named_data(situation, after)


def _was_tried(situation: Situation, move: Move) -> bool:
    def design(candidate: Candidate) -> set[str]:
        return {situation.candidates[name].operator for name in ancestors(situation, candidate)} & _DESIGNERS

    earlier = [x for x in situation.candidates.values() if x.reason == move.reason]
    once = move.twice and len(earlier) == 1 and situation.decisions.get(earlier[0].id)
    if once and once.fate != "dropped" and earlier[0].parents[0] != situation.parent.id:
        return False
    return any(not move.on_each_design or design(x) == design(situation.parent) for x in earlier)


def _is_in_scope(situation: Situation, move: Move) -> bool:
    scope = situation.scope()
    if not scope.rules():
        return True
    after = _after(situation, move)
    return not scope.objection(after, after.since(situation.parent.tree))
