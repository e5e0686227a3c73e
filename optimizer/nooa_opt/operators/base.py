"""What an operator is, and what it is given."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Protocol

from nooa.unifiedllm.transport import Reply
from nooa_opt.records import Candidate, Decision, Proposal, Rejection, Rollout, Trace
from nooa_opt.rollout.models import Models
from nooa_opt.settings import Settings
from nooa_tasks import Signature, Task


@dataclass(frozen=True)
class Situation:
    """All that an operator may know. No test task is in it."""

    parent: Candidate
    # Failures that seem to share one cause, chosen for this proposal. Some may be an ancestor's rollouts.
    failures: Sequence[Rollout]
    # The latest rollout on each task, by the parent or else its nearest ancestor.
    record: Mapping[str, Rollout]
    # A rewrite of the parent that failed a gate or crashed and has had no repair yet.
    broken: Rejection | Candidate | None
    # A candidate off the parent's line that solves tasks which the parent fails.
    mate: Candidate | None
    tasks: Mapping[str, Task]
    candidates: Mapping[str, Candidate]
    decisions: Mapping[str, Decision]  # by candidate; those still racing have none
    rejections: Sequence[Rejection]
    rollouts: Callable[[str], Mapping[str, Rollout]]  # a candidate's own, by task
    trace: Callable[[Rollout], Trace]
    ask: Callable[[list[dict[str, Any]]], Awaitable[Reply]]  # chat with the reflector, if `models` has one
    entry: Signature
    models: Models
    settings: Settings
    random: Random


class Operator(Protocol):
    """Operators keep no state of their own: all history is in the situation, so a resumed run loses none."""

    name: str

    def applies(self, situation: Situation) -> bool:
        """Whether there is anything to try here. It is asked before every proposal, so it must be quick and free."""

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        """One rewrite of the parent's whole file, or why there is none."""
