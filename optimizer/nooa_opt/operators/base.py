"""What an operator is, and what it is given."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random
from typing import Any, Protocol

from nooa.common.chat import Reply
from nooa_opt.broker.models import Models
from nooa_opt.records import Candidate, Decision, Goal, Proposal, Rejection, Rollout, Standing, Trace
from nooa_opt.rewrite.gates.scope import Scope
from nooa_opt.settings import Settings
from nooa_opt.tree import Tree
from nooa_tasks import Signature, Task


@dataclass(frozen=True)
class Situation:
    """All that an operator may know. No test task is in it, and no search task that is kept hidden."""

    parent: Candidate
    standing: Standing  # the parent's estimated figures
    seed_score: float
    goal: Goal  # what the parent needs most: `cost` if the user asks for that, or if no failure is left
    teacher: Candidate | None  # the leader, if the parent is a much cheaper agent that scores less
    # Some of the parent's failures, chosen for this proposal.
    failures: Sequence[Rollout]
    # The latest rollout on each task, by the parent or else its nearest ancestor.
    record: Mapping[str, Rollout]
    # A rewrite of the parent that failed a gate or crashed and has had no repair yet.
    broken: Rejection | Candidate | None
    # A candidate off the parent's line, whose edits likely help.
    mate: Candidate | None
    stalled: bool  # the latest proposals have not taken the lead
    tasks: Mapping[str, Task]
    candidates: Mapping[str, Candidate]
    decisions: Mapping[str, Decision]  # by candidate; one that has not run yet has none
    rejections: Sequence[Rejection]
    rollouts: Callable[[str], Mapping[str, Rollout]]  # a candidate's own, by task
    trace: Callable[[Rollout], Trace]
    # Chats with the reflector, if `models` has one. It takes the messages, and other fields of a request by name.
    ask: Callable[..., Awaitable[Reply]]
    # Runs a rewrite of the parent on some of `tasks`, or gives a gate's objection.
    try_tree: Callable[[Tree, Sequence[str]], Awaitable[list[tuple[Rollout, Trace]] | str]]
    scope: Callable[[], Scope]  # what may change, and in its `project`, the files that may be read
    longest_reply: Callable[[list[dict[str, Any]]], int]  # in tokens, that can be paid for if these are asked
    spare_usd: Callable[[], float]  # what the search has left
    spare_rollouts: Callable[[], float]  # the same, in rollouts of the parent, under the tightest limit
    turns: int  # the most calls that one reflection should take
    entry: Signature
    models: Models
    settings: Settings
    random: Random
    has_recipes: bool = True  # whether the agent's runtime has `nooa.recipes`

    @property
    def answers_in_numbers(self) -> bool:
        return self.entry.returns.get("type") in ("integer", "number") and "enum" not in self.entry.returns

    @cached_property
    def has_single_calls(self) -> bool:
        """Whether no task is a conversation, whose turns depend on what the model has seen."""
        return not any(task.is_conversation for task in self.tasks.values())

    @property
    def answers_are_short(self) -> bool:
        """Whether two right answers would be equal, as labels and numbers are and sentences are not."""
        answers = [task.expected for task in islice(self.tasks.values(), 32)]
        return self.has_single_calls and all(x is not None and len(repr(x).split()) <= 3 for x in answers)


class Operator(Protocol):
    """Operators keep no state of their own: all history is in the situation, so a resumed run loses none.

    One that serves only one goal may say so with an attribute `goal`.
    """

    name: str

    def applies(self, situation: Situation) -> bool:
        """Whether there is anything to try here. It is asked before every proposal, so it must be quick and free."""

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        """One rewrite of the parent, or why there is none."""
