"""What the user is told before anything is spent."""

from nooa_opt import stats
from nooa_opt.progress import Progress
from nooa_opt.rollout.run_setup import RunSetup

SMALL_TEST = 25


def announce_model(setup: RunSetup, progress: Progress, *, searching: bool = False) -> None:
    models = setup.models
    chosen = f"Model: {', '.join(models.allowed)} ({models.why})."
    for note in (*setup.warnings(searching=searching), chosen, *models.notes, *setup.notes):
        progress.note(note)
    if setup.suite.needs_strong_model and models.embedded:
        progress.note(f"The embedded model will score about zero on {setup.suite.name}. Use --model with a strong one.")
    if any(any(price) for price in models.prices.values()):
        progress.note(f"Spending at most ${setup.settings.budget:g} in all. Change that with --budget.")


def announce_run(setup: RunSetup, progress: Progress) -> None:
    announce_model(setup, progress, searching=True)
    if setup.models.reflector:
        progress.note(f"Reflector: {setup.models.reflector}.")
    else:
        progress.note("No reflector, so only operators that need none are used. Name a strong model with --reflector.")
    progress.note(f"{setup.entry.name}: {len(setup.search_tasks)} search tasks, {len(setup.test_tasks)} held out.")
    sealed = len({task.group or task.id for task in setup.test_tasks})
    if sealed < len(setup.test_tasks):
        progress.note(f"Some held-out tasks repeat or are related to others, so they count as {sealed}.")
    if 0 < sealed < SMALL_TEST:
        wins = (n for n in range(1, sealed + 1) if stats.paired_interval([1.0] * n + [0.0] * (sealed - n))[0] > 0)
        needed = next(wins, None)
        reach = f"only a gain of {100 * needed / sealed:.0f} points or more" if needed else "no gain at all"
        progress.note(f"With {sealed} held-out tasks, the test can confirm {reach}. Add tasks, or raise --holdout.")
