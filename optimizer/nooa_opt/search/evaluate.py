"""Scores one agent file as it is."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean, stdev

from nooa_opt.broker.core import Broker
from nooa_opt.errors import BadInput, LimitReached, RunStopped
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Candidate, Rollout
from nooa_opt.rollout.run_setup import RunSetup, open_setup
from nooa_opt.rollout.runner import Runner
from nooa_opt.rollout.scorer_check import require_sound_scorer
from nooa_opt.search.notes import announce_model
from nooa_opt.search.trials import all_of
from nooa_opt.settings import Settings, Split
from nooa_opt.store.evaluations import evaluation_journal
from nooa_tasks import Task

FORECASTS_AFTER = {2**power for power in range(3, 31)}  # tasks done
STANDARD_ERRORS = 3  # by which the forecast must pass the budget
_ADVICE = "Run it again with a higher --budget, and the replies so far are reused. Or use --limit."


async def evaluate(
    settings: Settings,
    progress: Progress,
    *,
    split: Split = "all",
    limit: int | None = None,
    choose: Callable[[RunSetup, list[Task]], list[Task]] = lambda _, drawn: drawn,
) -> tuple[list[Rollout], float]:
    """The rollouts, and the dollars paid for them and for any judge."""
    async with open_setup(settings) as whole:
        setup = whole.without_held_tasks()
        splits = {"search": setup.search_tasks, "test": setup.test_tasks}
        tasks = choose(setup, (splits[split] if split != "all" else [*setup.search_tasks, *setup.test_tasks])[:limit])
        if not tasks:
            raise BadInput(f"The {split} split of {setup.suite.name} holds no tasks.")
        announce_model(setup, progress)
        with evaluation_journal([setup.identity, settings.api_base, [task.id for task in tasks]]) as journal:
            broker = Broker(setup.models, journal, settings)
            if broker.spent_tokens:
                progress.note(f"Continuing an unfinished evaluation. Its ${broker.spent_usd:.2f} counts as spent.")
            progress.doing(f"Running {setup.entry.name} on {len(tasks)} tasks")
            rollouts = await _run_all(setup, tasks, broker, progress)
    if all(rollout.crashed for rollout in rollouts):
        [(error, _)] = Counter(rollout.feedback for rollout in rollouts).most_common(1)
        progress.note(f"The agent crashed on every task, most often with:\n{error}")
    return rollouts, broker.spent_usd


async def _run_all(setup: RunSetup, tasks: Sequence[Task], broker: Broker, progress: Progress) -> list[Rollout]:
    runner = Runner(setup.suite, setup.entry, setup.workers, broker)
    await require_sound_scorer(setup, runner, len(tasks))
    agent, waiting, done = Candidate(SEED, setup.source, files=setup.files), list(reversed(tasks)), {}

    async def work() -> None:
        try:
            while waiting:
                rollout, _ = await runner.run(agent, waiting.pop())
                done[rollout.task] = rollout
                progress.spent(broker.spent_usd, broker.spent_tokens, len(done))
                if waiting and len(done) in FORECASTS_AFTER:
                    _require_room([x.billed_usd + x.judging_usd for x in done.values()], len(tasks), broker.budget_usd)
        finally:
            waiting.clear()

    try:
        await all_of(work() for _ in range(setup.concurrency))
    except LimitReached as reached:
        so_far = sum(rollout.score for rollout in done.values()) / max(1, len(done))
        raise RunStopped(
            f"The budget of ${broker.budget_usd:g} ran out after {len(done)} of {len(tasks)} tasks, which"
            f" scored {so_far:.0%}. {_ADVICE}"
        ) from reached
    return [done[task.id] for task in tasks]


def _require_room(costs: Sequence[float], tasks: int, budget: float) -> None:
    least = max(0.0, fmean(costs) - STANDARD_ERRORS * stdev(costs) / math.sqrt(len(costs)))
    if sum(costs) + least * (tasks - len(costs)) > budget:
        raise RunStopped(
            f"Going by the first {len(costs)}, the {tasks} tasks will cost about ${fmean(costs) * tasks:.3g}, which is"
            f" more than the budget of ${budget:g}. {_ADVICE}"
        )
