"""Gives a rewrite that crashed or failed a gate one more turn."""

from dataclasses import replace
from typing import Any

from nooa_opt.operators.base import Situation
from nooa_opt.operators.recipes import RECIPES
from nooa_opt.operators.reflector import NO_REASON, consult
from nooa_opt.operators.traces import cut, quoted_traces
from nooa_opt.records import STACK, Candidate, Goal, Proposal, Rejection, Rollout
from nooa_opt.rewrite.gates.checks import DUPLICATE
from nooa_opt.rewrite.syntax.members import classes
from nooa_opt.rewrite.syntax.outline import syntax_error
from nooa_opt.rewrite.trees.changes import tree_changes
from nooa_opt.tree import ENTRY

CRASH_ROOM = 6_000  # a traceback says most of it
_NOT_WRITTEN_BY_A_MODEL = ("examples", "tune", STACK, *(recipe.name for recipe in RECIPES))


class Repair:
    name = "repair"

    def applies(self, situation: Situation) -> bool:
        broken = situation.broken
        if not (situation.models.reflector and broken) or broken.operator in (self.name, *_NOT_WRITTEN_BY_A_MODEL):
            return False
        if isinstance(broken, Rejection):
            return bool(broken.draft.strip()) and broken.why != DUPLICATE
        return _crash(situation, broken) is not None

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        broken = situation.broken
        assert broken, "the search asks `applies` first"
        if isinstance(broken, Rejection):
            repaired = await self._refused(situation, broken)
            before, after = "", f"\nThis repairs a rewrite by {broken.operator} that was refused."
        else:
            repaired = await self._crashed(situation, broken)
            before, after = f"{broken.reason}\nRepaired: ", ""
        return (
            replace(repaired, reason=before + repaired.reason + after) if isinstance(repaired, Proposal) else repaired
        )

    async def _crashed(self, situation: Situation, broken: Candidate) -> Proposal | Rejection:
        crashes = list(filter(None, [_crash(situation, broken)]))

        def evidence(room: int, source: str) -> dict[str, Any]:
            return {"traces": quoted_traces(situation, source, crashes, min(room, CRASH_ROOM))}

        shown = broken.shown | {crash.task for crash in crashes}
        start = Proposal(broken.source, NO_REASON, (broken.id,), shown, broken.goal)
        changed = broken.tree.since(situation.parent.tree)
        return await consult(situation, self.name, start, evidence, about=changed)

    async def _refused(self, situation: Situation, broken: Rejection) -> Proposal | Rejection:
        """A whole file that failed a gate is repaired where it stands, so that its edit need not be written again."""
        parent = situation.candidates[broken.parent]
        whole = not syntax_error(broken.draft) and bool(broken.files or situation.entry.owner in classes(broken.draft))
        # A file that may not be written cannot be repaired, so it is left out.
        scope = situation.scope()
        files = {path: text for path, text in broken.files.items() if not scope.project.refusal(path, parent.tree)}
        draft = parent.tree | files | {ENTRY: broken.draft}
        strayed = whole and scope.objection(draft, draft.since(parent.tree))
        originals = "\n".join(change.before for change in tree_changes(parent.tree, draft)) if strayed else ""

        def evidence(room: int, source: str) -> dict[str, Any]:
            return {"why": broken.why, "draft": "" if whole else cut(broken.draft, room), "originals": originals}

        goal: Goal = "cost" if broken.operator == "distil" else "score"
        start = Proposal(parent.source, NO_REASON, (parent.id,), broken.shown, goal)
        return await consult(situation, self.name, start.making(draft, parent.tree) if whole else start, evidence)


def _crash(situation: Situation, broken: Candidate) -> Rollout | None:
    """One crash, if possible on a task that is spent as evidence already."""
    crashes = [rollout for rollout in situation.rollouts(broken.id).values() if rollout.crashed]
    return min(crashes, key=lambda rollout: rollout.task not in broken.shown, default=None)
