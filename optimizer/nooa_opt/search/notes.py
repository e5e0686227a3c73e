"""What the user is told before anything is spent."""

from nooa_opt import stats
from nooa_opt.progress import Progress
from nooa_opt.rollout.bench import Bench

SMALL_TEST = 25


def announce_model(bench: Bench, progress: Progress) -> None:
    models = bench.models
    chosen = f"Model: {', '.join(models.allowed)} ({models.why})."
    for note in (*bench.warnings, chosen, *models.notes, *bench.notes):
        progress.note(note)
    if bench.suite.needs_strong_model and models.embedded:
        progress.note(f"The embedded model will score about zero on {bench.suite.name}. Use --model with a strong one.")
    if any(any(price) for price in models.prices.values()):
        progress.note(f"Spending at most ${bench.settings.budget:g} in all. Change that with --budget.")


def announce_run(bench: Bench, progress: Progress) -> None:
    announce_model(bench, progress)
    if bench.models.reflector:
        progress.note(f"Reflector: {bench.models.reflector}.")
    else:
        progress.note("No reflector, so only operators that need none are used. Name a strong model with --reflector.")
    progress.note(f"{bench.entry.name}: {len(bench.search_tasks)} search tasks, {len(bench.test_tasks)} held out.")
    sealed = len({task.group or task.id for task in bench.test_tasks})
    if sealed < len(bench.test_tasks):
        progress.note(f"Some held-out tasks repeat or are related to others, so they count as {sealed}.")
    if 0 < sealed < SMALL_TEST:
        wins = (n for n in range(1, sealed + 1) if stats.paired_interval([1.0] * n + [0.0] * (sealed - n))[0] > 0)
        needed = next(wins, None)
        reach = f"only a gain of {100 * needed / sealed:.0f} points or more" if needed else "no gain at all"
        progress.note(f"So small a test can confirm {reach}. Add tasks, or raise --holdout.")
