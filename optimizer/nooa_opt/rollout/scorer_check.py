"""Checks a suite's scorer through the runner, so that the budget and the limits on scorers hold for the check too."""

from typing import Any

from nooa_opt.errors import LimitReached, RunStopped
from nooa_opt.rollout.run_setup import RunSetup
from nooa_opt.rollout.runner import Runner
from nooa_tasks import Score, Task
from nooa_tasks.binding.soundness import check_scorer


async def require_sound_scorer(setup: RunSetup, runner: Runner, planned: int) -> None:
    """`planned` is the number of tasks that are about to be run."""

    async def score(task: Task, answer: Any) -> Score | None:
        try:
            return await runner.score(task, answer)
        except (RunStopped, LimitReached):  # A made-up answer may break a sound scorer. A real fault will come again.
            return None

    if not setup.settings.trust_scorer:
        await check_scorer(setup.suite, setup.entry.returns, score, planned)
