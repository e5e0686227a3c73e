"""Cuts an edit that was aimed at one or two failures down to the text that fixes them."""

from dataclasses import replace

from nooa_opt.operators import Situation
from nooa_opt.records import Proposal
from nooa_opt.rewrite.trees.passages import Part, separate_parts, undone
from nooa_opt.tree import Tree

MOST_PARTS = 4


async def trimmed(proposal: Proposal, situation: Situation) -> Proposal:
    """Undoes each passage of prose in turn, and leaves it out if the fixes hold. Code is left alone.

    Stray advice lengthens every later prompt, and its harm is too small for a few rollouts to show.
    """

    async def scores(tree: Tree, tasks: list[str]) -> dict[str, float]:
        tried = await situation.try_tree(tree, tasks)
        return {} if isinstance(tried, str) else {rollout.task: rollout.score for rollout, _ in tried}

    parent = situation.candidates[proposal.parents[0]].tree
    whole = proposal.over(parent)
    parts = separate_parts(parent, whole, MOST_PARTS)
    if len(parts) < 2:
        return proposal
    before = {failure.task: failure.score for failure in situation.failures if failure.task in proposal.targets}
    fixes = {task: score for task, score in (await scores(whole, list(before))).items() if score > before[task]}
    needless: list[Part] = []
    for part in parts:
        if fixes and len(needless) < len(parts) - 1:
            without = await scores(undone(whole, [*needless, part]), list(fixes))
            needless += [part] * all(without.get(task, -1) >= score for task, score in fixes.items())
    if not needless:
        return proposal
    note = f"{len(needless)} of its {len(parts)} passages were left out, as its fixes did not need them."
    return replace(proposal, reason=f"{proposal.reason}\n{note}").making(undone(whole, needless), parent)
