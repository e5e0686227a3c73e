"""Writes labelled search tasks into the entry method's docstring. It needs no reflector."""

from nooa_opt.operators.base import Situation
from nooa_opt.records import Proposal
from nooa_opt.rewrite.docstrings import with_examples


class Examples:
    name = "examples"

    def applies(self, situation: Situation) -> bool:
        return "enum" in situation.entry.returns

    async def propose(self, situation: Situation) -> Proposal:
        tasks = situation.random.sample(list(situation.tasks.values()), len(situation.tasks))
        chosen = list({repr(task.expected): task for task in tasks}.values())
        pairs = [(task.inputs, task.expected) for task in chosen]
        source = with_examples(situation.parent.source, situation.entry.method, pairs)
        reason = f"Show {len(chosen)} examples, one for each kind of answer."
        return Proposal(source, reason, (situation.parent.id,), frozenset(task.id for task in chosen))
