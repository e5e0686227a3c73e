"""Asks the reflector to diagnose a few failures and rewrite the agent."""

from typing import Any

from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import lessons
from nooa_opt.operators.kinds import choose_kind
from nooa_opt.operators.reflector import NO_REASON, consult
from nooa_opt.operators.traces import quoted_traces
from nooa_opt.records import Proposal, Rejection


class Reflect:
    name = "reflect"

    def applies(self, situation: Situation) -> bool:
        return bool(situation.models.reflector and situation.failures)

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        parent, failures = situation.parent, situation.failures
        fields = {"kind": choose_kind(situation), "lessons": lessons(situation)}

        def evidence(room: int) -> dict[str, Any]:
            return fields | {"traces": quoted_traces(situation, parent.source, failures, room)}

        shown = frozenset(rollout.task for rollout in failures)
        start = Proposal(parent.source, NO_REASON, (parent.id,), shown)
        return await consult(situation, self.name, start, evidence)
