"""The gate for CI."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from nooa_opt.api.blocking import wait_for
from nooa_opt.api.running import run_evaluation
from nooa_opt.config import Options, StrPath, agent_of, checked, project_options, resolve
from nooa_opt.errors import BadInput
from nooa_opt.progress import Progress
from nooa_opt.settings import COST_TOLERANCE, Settings, Split
from nooa_opt.ship import baseline as baselines
from nooa_opt.ship import check_reports, gate
from nooa_opt.ship.files import require_writable, write_whole

if TYPE_CHECKING:
    from nooa_opt.rollout.run_setup import RunSetup
    from nooa_tasks import Task


def check(
    agent: StrPath | None = None,
    *,
    baseline: StrPath | None = None,
    update: bool = False,
    split: Split | None = None,
    limit: int | None = None,
    cost_tolerance: float = COST_TOLERANCE,
    min_score: float | None = None,
    junit: StrPath | None = None,
    markdown: StrPath | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> gate.Check:
    """Compare the agent with its stored baseline or, with `update`, store one. `min_score` needs no baseline."""
    if not 0 <= cost_tolerance < math.inf:
        raise BadInput(f"--cost-tolerance must be a share of 0 or more, such as 0.1, not {cost_tolerance}.")
    if min_score is not None and not 0 <= min_score <= 1:
        raise BadInput(f"--min-score must be a share from 0 to 1, such as 0.9, not {min_score}.")
    given = checked({"agent": agent, **options})
    path = Path(baseline) if baseline else baselines.default_path(agent_of(project_options() | given))
    needs_none = update or (min_score is not None and not baseline)
    stored = None if needs_none and not path.exists() else baselines.read(path)
    settings = _settings(given, stored, path)
    split = split or (stored.split if stored else "all")
    limit = stored.limit if stored and limit is None else limit
    reports = {
        Path(file): form for file, form in ((junit, check_reports.junit), (markdown, check_reports.markdown)) if file
    }
    for file in reports:
        require_writable(file, sparing=[settings.agent, settings.suite, path])
    if update:
        require_writable(path, sparing=[settings.agent, settings.suite])

    runs = _Runs(settings, progress)
    same_draw = stored and not update and (split, limit) == (stored.split, stored.limit)
    now = runs.first(split, limit, stored.tasks if stored and same_draw else ())
    if stored and not update:
        found = gate.compare(path, stored, now, runs.again, cost_tolerance, min_score)
    else:
        alone = [] if update else ["There is no baseline, so nothing was compared. Write one with --update."]
        found = gate.conclude(path, gate.requirements(now, min_score), None, [*gate.first_notes(now), *alone])
    if update:
        baselines.write(path, settings, split, limit, now.rollouts)
    for file, form in reports.items():
        write_whole(file, form(found))
    return found


def _settings(given: dict[str, Any], stored: baselines.Baseline | None, path: Path) -> Settings:
    settings = resolve((stored.remembered(path.parent) if stored else {}) | given)
    configured = Path(project_options().get("suite", settings.suite))
    if stored and "suite" not in given and configured.resolve() != Path(settings.suite).resolve():
        raise BadInput(f"{path} is for {settings.suite}, but [tool.nooa-opt] names another suite. Choose with --suite.")
    return settings


class _Runs:
    """A check's first run of the agent, and its reruns, all within one budget."""

    def __init__(self, settings: Settings, progress: Progress | None) -> None:
        self._settings, self._progress = settings, progress
        self._tasks: dict[str, Task] = {}

    def first(self, split: Split, limit: int | None, compared: Collection[str]) -> gate.Results:
        """The baseline's tasks and those that must pass are run wherever the draw now puts them."""
        suite: set[str] = set()

        def choose(setup: "RunSetup", drawn: "list[Task]") -> "list[Task]":
            everything = {task.id: task for task in (*setup.suite.tasks, *setup.search_tasks, *setup.test_tasks)}
            suite.update(everything, setup.held)
            required = [task for task in everything.values() if task.must_pass or task.id in compared]
            self._tasks = {task.id: task for task in (*drawn, *required)}
            return list(self._tasks.values())

        evaluation = wait_for(run_evaluation(self._settings, split, limit, self._progress, choose))
        self._spend(evaluation.spent_usd)
        return gate.Results(evaluation.results, self._tasks, suite)

    def again(self, ids: Collection[str]) -> dict[str, float]:
        tasks = [self._tasks[name] for name in ids]
        evaluation = wait_for(run_evaluation(self._settings, "all", None, Progress(), lambda *_: tasks))
        self._spend(evaluation.spent_usd)
        return {rollout.task: rollout.score for rollout in evaluation.results}

    def _spend(self, usd: float) -> None:
        self._settings = replace(self._settings, budget=max(0.0, self._settings.budget - usd), trust_scorer=True)
