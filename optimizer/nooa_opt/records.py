"""The values that pass between the optimizer's parts and into its journal."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from nooa_opt.tree import Tree

Purpose = Literal["agent", "reflector", "judge", "test"]
Goal = Literal["score", "cost"]
VerdictName = Literal["improved", "cheaper", "inconclusive", "worse", "unconfirmed"]
Interval = tuple[float, float]

SEED = "c0"
REPLACED_MODELS = "replaced models"  # the fact that lists the agent's own, which `--model` stood in for
STACK = "stack"  # the operator's name on a candidate that joins two others' edits, with no model's help


@dataclass(frozen=True)
class Proposal:
    """An operator's rewrite: the whole of the agent's file, and any other files that it changes or adds."""

    source: str
    reason: str
    parents: tuple[str, ...]
    shown: frozenset[str] = frozenset()  # tasks that the operator saw, which are no evidence for its edit
    goal: Goal = "score"
    targets: frozenset[str] = frozenset()  # those of them that are failures which the edit was written to fix
    files: Mapping[str, str] = field(default_factory=dict, hash=False)  # the others stay as in its first parent

    def over(self, parent: Tree) -> Tree:
        return Tree(self.source, parent.files) | self.files

    def making(self, tree: Tree, parent: Tree) -> "Proposal":
        """The same proposal, with the edit that turns `parent` into `tree`."""
        return replace(self, source=tree.source, files=tree.files_since(parent))


@dataclass(frozen=True)
class Rejection:
    """A proposal that could not be read or did not pass a gate. `draft` is what the reflector wrote."""

    operator: str
    parent: str
    why: str
    draft: str = ""
    shown: frozenset[str] = frozenset()
    effort: float = 0.0  # what proposing it took, in the run's cost unit
    finding: bool = False  # the reflector chose to make no edit, and `why` is its diagnosis
    files: Mapping[str, str] = field(default_factory=dict, hash=False)  # the other files that a whole draft changed


@dataclass(frozen=True)
class Candidate:
    id: str
    source: str
    parents: tuple[str, ...] = ()
    operator: str = "seed"
    reason: str = ""
    shown: frozenset[str] = frozenset()  # every task seen by an operator anywhere in its lineage
    goal: Goal = "score"
    targets: frozenset[str] = frozenset()  # the failures that this edit was written to fix
    effort: float = 0.0  # what proposing it took, in the run's cost unit
    # Every editable file but the entry file, by its POSIX path relative to the working folder.
    files: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def tree(self) -> Tree:
        return Tree(self.source, self.files)


@dataclass(frozen=True)
class Decision:
    """What the search makes of a candidate. More evidence may bring a later decision, which replaces this one."""

    candidate: str
    accepted: bool  # its edit is part of the leader
    why: str
    gain: float = 0.0  # the estimated change in score against its parent
    spent_usd: float = 0.0  # the whole run's spend by then
    effort: float = 0.0  # what the run has taken since the decision before, in its cost unit
    cost_ratio: float = 1.0  # its cost per task over its parent's
    champion: str = SEED  # the leader by then
    score: float = 0.0  # the leader's estimated score
    undecided: bool = False  # it is not accepted, but may yet be

    @property
    def fate(self) -> Literal["kept", "dropped", "undecided"]:
        return "kept" if self.accepted else "undecided" if self.undecided else "dropped"


@dataclass(frozen=True)
class Exchange:
    """One model call. `messages` holds only what follows the part shared with the call before it."""

    model: str
    messages: list[dict[str, Any]]
    reply: dict[str, Any]
    caller: str = ""  # the agent methods that were running, outermost first, as in "Desk.solve > Risk.assess"
    shared: int | None = None  # how many messages of the call before it, with its reply, come before `messages`
    tools: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class ToolCall:
    """One call of a tool that the user marked as having side effects."""

    tool: str
    arguments: dict[str, Any]
    outcome: str  # what it returned or raised, cut short if long
    how: Literal["made", "replayed", "stand-in"]


@dataclass(frozen=True)
class TurnResult:
    """One turn of a conversation. A turn with no expected answer has no score."""

    inputs: dict[str, Any]
    expected: Any
    answer: Any
    score: float | None = None
    feedback: str = ""


@dataclass(frozen=True)
class Trace:
    """All that happened in one rollout. It is large, so it is kept on disk and read when needed."""

    inputs: dict[str, Any]
    expected: Any
    answer: Any
    exchanges: tuple[Exchange, ...] = ()
    output: str = ""
    turns: tuple[TurnResult, ...] = ()  # of a conversation
    tools_used: dict[str, int] = field(default_factory=dict)  # how often each tool and skill was called
    tool_calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True)
class Rollout:
    """One candidate on one task. Its cost is what production would pay: with no replay, and a warm prompt cache."""

    candidate: str
    task: str
    sample: int
    score: float
    feedback: str = ""
    crashed: bool = False
    cost_usd: float = 0.0
    tokens: int = 0
    calls: int = 0
    seconds: float = 0.0
    test: bool = False
    denied: bool = False  # the sandbox refused it something, and `feedback` names the option that allows it
    replayed_usd: float = 0.0  # the part of its cost that the run did not pay again
    group: str = ""  # its task's
    judging_usd: float = 0.0  # what scoring it cost, which is no part of the agent's cost
    cache_miss_usd: float = 0.0  # what its calls were billed beyond its cost, as the run's cache was not warm

    @property
    def billed_usd(self) -> float:
        """The figure to forecast a run's spend by."""
        return self.cost_usd + self.cache_miss_usd


@dataclass(frozen=True)
class Standing:
    """A candidate's figures on a set of tasks. Costs and seconds are per task."""

    id: str
    score: float
    interval: Interval
    cost_usd: float
    tokens: float
    seconds: float
    tasks: int
    tied_with: tuple[str, ...] = ()  # on the front, the dearer members whose scores cannot be told from its own


@dataclass(frozen=True)
class Comparison:
    """A pick against the seed, paired on the sealed test tasks."""

    verdict: VerdictName
    seed: Standing
    pick: Standing
    gain: float
    interval: Interval
    cost_ratio: float
    cost_interval: Interval
    confidence: float = 0.95  # of the intervals; it rises with each further look at the same test
    tolerance: float = 0.1  # the loss that `cheaper` had to rule out
    rows: int = 0  # the tasks that were run, where the standings count groups of related ones
    must_pass_broken: tuple[str, ...] = ()
    time_ratio: float | None = (
        None  # if the user asked for speed, and the pick is clearly faster. That is `cheaper` too
    )


@dataclass(frozen=True)
class Outcome:
    """Where a run stands. The figures of `seed`, `best` and `front` are the search's estimates."""

    run: str
    verdict: VerdictName
    spent_usd: float
    rollouts: int
    seed: Standing
    best: Standing
    front: tuple[Standing, ...]
    cost_unit: Literal["usd", "tokens"] = "usd"
    picks: dict[str, str] = field(default_factory=dict)  # "best", "top", "cheapest", "plain" and "under_max_cost"
    tests: tuple[Comparison, ...] = ()
    hypervolume: float = 0.0
    summary: str = ""  # the verdict in a sentence
    ended: str = ""  # why the search ended; empty while it is unfinished
    findings: tuple[str, ...] = ()  # the reflector's diagnoses that came with no edit
