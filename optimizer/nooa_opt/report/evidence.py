"""What two sets of rollouts say about a change, on the tasks that they share."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from nooa_opt import stats
from nooa_opt.records import Interval, Rollout, Standing
from nooa_opt.report import words


@dataclass(frozen=True)
class Evidence:
    """A paired comparison, with 95% intervals. `basis` says which tasks it rests on."""

    basis: str
    cost_unit: str
    before: Standing
    after: Standing
    gain: float
    interval: Interval
    cost_ratio: float
    cost_interval: Interval
    fixed: tuple[str, ...]  # they have reached full marks
    improved: tuple[str, ...]  # they score higher, and are still short of that
    broken: tuple[str, ...]
    rows: int = 0  # the tasks, where the figures count each group of related ones once

    @property
    def heading(self) -> str:
        return f"On {words.grouped(self.rows, self.after.tasks, self.basis + ' task')}"

    @property
    def score_change(self) -> str:
        return f"{self.before.score:.1%} -> {self.after.score:.1%}, {words.points(self.gain, self.interval)}"

    @property
    def cost_change(self) -> str:
        before, after = (words.cost(side, self.cost_unit) for side in (self.before, self.after))
        ratio = "" if self.was_free else f", {words.times(self.cost_ratio, self.cost_interval)}"
        return f"{before} -> {after} per task{ratio}"

    @property
    def was_free(self) -> bool:
        """Whether the cost rose from nothing, which no ratio expresses."""
        return not cost_of(self.before, self.cost_unit) and bool(cost_of(self.after, self.cost_unit))


def cost_of(measured: Standing | Rollout, unit: str) -> float:
    return measured.tokens if unit == "tokens" else measured.cost_usd


def by_task(rollouts: Iterable[Rollout]) -> dict[str, Rollout]:
    """One rollout for each task: the mean of its samples."""
    samples = defaultdict(list)
    for rollout in rollouts:
        samples[rollout.task].append(rollout)
    return {task: stats.mean_rollout(group) for task, group in samples.items()}


def weigh(before: Iterable[Rollout], after: Iterable[Rollout], basis: str, cost_unit: str) -> Evidence | None:
    """None when the two share no task."""
    earlier = by_task(before)
    pairs = [(earlier[task], rollout) for task, rollout in by_task(after).items() if task in earlier]
    if not pairs:
        return None
    old, new = zip(*pairs, strict=True)
    gains = [ours.score - theirs.score for theirs, ours in pairs]
    costs, baseline = ([cost_of(one, cost_unit) for one in side] for side in (new, old))
    return Evidence(
        basis,
        cost_unit,
        stats.standing(old[0].candidate, old),
        stats.standing(new[0].candidate, new),
        fmean(gains),
        stats.paired_interval(gains),
        *stats.ratio_interval(costs, baseline),
        fixed=tuple(ours.task for theirs, ours in pairs if 1 == ours.score > theirs.score),
        improved=tuple(ours.task for theirs, ours in pairs if 1 > ours.score > theirs.score),
        broken=tuple(ours.task for theirs, ours in pairs if ours.score < theirs.score),
    )
