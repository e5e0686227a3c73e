"""The gate for CI: today's results against a baseline, a least score and the tasks that must pass."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from nooa_opt import stats
from nooa_opt.errors import BadInput
from nooa_opt.records import Rollout
from nooa_opt.report import words
from nooa_opt.report.evidence import Evidence, by_task, weigh
from nooa_opt.ship.baseline import Baseline
from nooa_opt.ship.breaks import Breaks, Rerun, is_broken, rerun_breaks

if TYPE_CHECKING:
    from nooa_tasks import Task

MOST_MISSING = 0.25  # of the baseline's tasks

Rule = Literal["score", "cost", "broken", "missing", "min_score", "must_pass"]


@dataclass(frozen=True)
class Finding:
    """How one rule came out. `tasks` holds the feedback on each task that is at fault."""

    rule: Rule
    passed: bool
    detail: str
    tasks: Mapping[str, str]


@dataclass(frozen=True)
class Check:
    """`failures` names the rules that failed. There is no evidence unless a baseline was compared."""

    passed: bool
    failures: tuple[Rule, ...]
    baseline: str
    evidence: Evidence | None
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Results:
    """Today's rollouts, the tasks that they ran, and the ids of all tasks in the suite."""

    rollouts: Sequence[Rollout]
    tasks: Mapping[str, "Task"]
    suite: Collection[str]

    def unit(self, task: str) -> str:
        return self.tasks[task].group or task

    def by_group(self, rollouts: Sequence[Rollout]) -> list[Rollout]:
        """One mean for each group of related tasks."""
        return list(by_task(replace(one, task=self.unit(one.task)) for one in rollouts).values())

    def feedback(self, tasks: Collection[str]) -> dict[str, str]:
        wanted = set(tasks)
        return {self._name(one.task): one.feedback for one in self.rollouts if one.task in wanted}

    def _name(self, task: str) -> str:
        return f"{task} ({self.tasks[task].place})" if self.tasks[task].place else task


def conclude(path: Path, findings: Sequence[Finding], evidence: Evidence | None, notes: Sequence[str]) -> Check:
    failures = tuple(finding.rule for finding in findings if not finding.passed)
    return Check(not failures, failures, str(path), evidence, tuple(notes), tuple(findings))


def requirements(now: Results, min_score: float | None) -> list[Finding]:
    """The rules that need no baseline."""
    findings = []
    if min_score is not None:
        score = stats.standing("now", now.by_group(now.rollouts)).score
        detail = f"The score is {score:.1%}, and --min-score is {min_score:.1%}."
        findings.append(Finding("min_score", round(score, 9) >= min_score, detail, {}))
    if required := [one for one in now.rollouts if now.tasks[one.task].must_pass]:
        failed = [one.task for one in required if one.score < 1]
        detail = f"{len(failed):,} of {words.counted(len(required), 'must_pass task')} failed."
        findings.append(Finding("must_pass", not failed, detail, now.feedback(failed)))
    return findings


def first_notes(now: Results) -> list[str]:
    """What to say of results that are compared with nothing."""
    groups = now.by_group(now.rollouts)
    tasks = words.counted(len(now.rollouts), "task")
    return [f"It scores {words.score(stats.standing('now', groups))} on {tasks}.", *_group_notes(now.rollouts, groups)]


def compare(
    path: Path, baseline: Baseline, now: Results, rerun: Rerun, cost_tolerance: float, min_score: float | None = None
) -> Check:
    after = [one for one in now.rollouts if one.task in baseline.tasks]
    before = [Rollout("baseline", one.task, 0, **vars(baseline.tasks[one.task])) for one in after]
    unit = "usd" if any(one.cost_usd for one in (*before, *after)) else "tokens"
    groups = now.by_group(after)
    by_rows, evidence = weigh(before, after, "baseline", unit), weigh(now.by_group(before), groups, "baseline", unit)
    if not by_rows or not evidence:
        raise BadInput(f"The suite has none of the tasks in {path}. Write the baseline again with --update.")
    costlier = evidence.was_free or evidence.cost_interval[0] > 1 + cost_tolerance
    gone = sum(task not in now.suite for task in baseline.tasks)
    missing = f"{gone:,} of the baseline's {words.counted(len(baseline.tasks), 'task')} are no longer in the suite."
    findings = [
        Finding("score", evidence.interval[1] >= 0, f"{evidence.score_change}.", {}),
        Finding("cost", not costlier, f"{evidence.cost_change}.", {}),
        Finding("missing", gone <= MOST_MISSING * len(baseline.tasks), missing, {}),
        *requirements(now, min_score),
    ]
    notes = _group_notes(after, groups)
    if findings[0].passed:  # Otherwise many tasks have broken, and rerunning them would only cost money.
        breaks = rerun_breaks(_worst_of_each_group(before, after, now), rerun)
        findings.append(Finding("broken", not breaks.confirmed, _described(breaks), now.feedback(breaks.repeated)))
    if (new := len(now.rollouts) - len(after)) or gone:
        notes.append(
            f"Not compared: {words.counted(new, 'new task')}, and {gone} now gone. --update refreshes the baseline."
        )
    return conclude(
        path, findings, replace(evidence, fixed=by_rows.fixed, improved=by_rows.improved, broken=by_rows.broken), notes
    )


def _worst_of_each_group(before: Sequence[Rollout], after: Sequence[Rollout], now: Results) -> dict[str, float]:
    """The broken task that stands for each group, with its score in the baseline."""
    pairs = sorted(zip(before, after, strict=True), key=lambda pair: pair[0].score - pair[1].score)
    worst = {now.unit(old.task): old for old, new in pairs if is_broken(old.score, new.score)}
    return {old.task: old.score for old in worst.values()}


def _described(breaks: Breaks) -> str:
    flaky = f" {words.counted(len(breaks.flaky), 'task')} broke and then passed when run again." if breaks.flaky else ""
    if not breaks.repeated:
        return f"No task is consistently broken.{flaky}"
    luck = "" if breaks.confirmed else " The agent's answers vary enough for that to be chance."
    reruns = words.counted(breaks.reruns, "rerun")
    return f"{words.counted(len(breaks.repeated), 'task')} broke, and stayed broken in {reruns}.{flaky}{luck}"


def _group_notes(rollouts: Sequence[Rollout], groups: Sequence[Rollout]) -> list[str]:
    related = f"Related tasks count as one, so {len(rollouts):,} tasks count as {len(groups):,}."
    return [related] if len(groups) < len(rollouts) else []
