"""Asks the reflector to join the parent with a helpful candidate whose edits conflict with its own."""

from functools import lru_cache
from typing import Any

from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import ancestors, title
from nooa_opt.operators.reflector import consult
from nooa_opt.records import Candidate, Proposal, Rejection
from nooa_opt.rewrite.edits.merge import MergeConflict
from nooa_opt.rewrite.trees.changes import tree_changes
from nooa_opt.rewrite.trees.merge import merge_trees
from nooa_opt.tree import Tree


class Merge:
    name = "merge"

    def applies(self, situation: Situation) -> bool:
        parent, mate = situation.parent, situation.mate
        if mate is None or any({parent.id, mate.id} == set(x.parents) for x in situation.candidates.values()):
            return False
        if any(x.operator == self.name and x.parent == parent.id for x in situation.rejections):
            return False
        base = _common_ancestor(situation, mate)
        return bool(situation.models.reflector and _conflicts(base.tree, parent.tree, mate.tree))

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        parent, mate = situation.parent, situation.mate
        assert mate, "the search asks `applies` first"
        base = _common_ancestor(situation, mate)
        fields: dict[str, Any] = {"changes": tree_changes(base.tree, mate.tree), "reason": title(mate.reason)}
        fields["conflicts"] = _conflicts(base.tree, parent.tree, mate.tree)
        start = Proposal(parent.source, f"Add the edits of {mate.id} to {parent.id}.", (parent.id, mate.id))
        return await consult(situation, self.name, start, lambda *_: fields, about=mate.tree.since(base.tree))


def _common_ancestor(situation: Situation, mate: Candidate) -> Candidate:
    shared = ancestors(situation, situation.parent) & ancestors(situation, mate)
    return [candidate for candidate in situation.candidates.values() if candidate.id in shared][-1]


@lru_cache(maxsize=32)
def _conflicts(base: Tree, ours: Tree, theirs: Tree) -> tuple[str, ...]:
    try:
        merge_trees(base, ours, theirs, blend=True)
    except MergeConflict as conflict:
        return conflict.symbols
    return ()
