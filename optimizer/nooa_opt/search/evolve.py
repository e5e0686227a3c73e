"""Starts a run, or reopens one, and takes it to its verdict."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import replace

from nooa_opt.errors import BadInput, LimitReached
from nooa_opt.operators import choose_operators
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Candidate, Decision, Outcome, Proposal, Rejection
from nooa_opt.rewrite.gates import Gates
from nooa_opt.rollout.bench import Bench, open_bench
from nooa_opt.rollout.broker import Broker
from nooa_opt.rollout.runner import Runner
from nooa_opt.search.loop import Search
from nooa_opt.search.notes import announce_run
from nooa_opt.settings import Settings
from nooa_opt.store.runs import open_run, start_run


async def evolve(settings: Settings, progress: Progress, *, resume: bool = False) -> Outcome:
    async with open_bench(settings) as bench:
        entrants: list[Proposal] = []
        if settings.start_from:
            bench, entrants = _after_run(bench, settings.start_from)
        async with _search(bench, progress, resume) as search:
            earlier = search.run.journal.outcome()
            if earlier and earlier.ended and search.run.journal.fact("picked", Outcome):
                progress.note(
                    f"{earlier.run} has used its held-out test. To search on, use --start-from {earlier.run}."
                )
                return earlier
            announce_run(bench, progress)
            return await search.complete(entrants if len(search.population.candidates) == 1 else ())


async def submit(source: str, progress: Progress, run: str | None = None) -> tuple[Candidate, Decision] | Rejection:
    """Race the user's own edit against the run's best, within what is left of the run's limits."""
    stored = open_run(run)
    with closing(stored.journal):
        settings, (seed, *_) = stored.settings, stored.journal.events(Candidate)
    unlimited = replace(settings, max_rollouts=None, max_time=None)
    async with (
        open_bench(unlimited) as bench,
        _search(replace(bench, source=seed.source), progress, True, stored.id) as search,
    ):
        try:
            return await search.enter(source)
        except LimitReached as limit:
            raise BadInput(f"The edit could not be scored in {stored.id}: {limit}.") from limit


@asynccontextmanager
async def _search(bench: Bench, progress: Progress, resume: bool, name: str | None = None) -> AsyncIterator[Search]:
    settings, models = bench.settings, bench.models
    operators = choose_operators(settings)
    scope = {"models": models.allowed, "only": settings.only, "freeze": settings.freeze}
    gates = Gates(bench.source, bench.entry, bench.search_tasks, **scope)
    identity = {
        "agent": hashlib.sha256(bench.source.encode()).hexdigest()[:12],
        "suite": bench.suite.name,
        "models": models.identity,
        "entry": bench.entry.name,
        "holdout": str(settings.holdout),
        "seed": str(settings.seed),
    }
    with start_run(settings, identity, resume=resume, name=name) as run:
        broker = Broker(models, run.journal, settings)
        yield Search(
            bench, run, broker, Runner(bench.suite, bench.entry, bench.workers, broker), operators, gates, progress
        )


def _after_run(bench: Bench, name: str) -> tuple[Bench, list[Proposal]]:
    """The earlier run's front, to be raced first. A task that that run searched on can no longer be a test."""
    with closing(open_run(name).journal) as journal:
        outcome, candidates = journal.outcome(), journal.events(Candidate)
        if outcome is None:
            raise BadInput(f"{name} has no front to start from.")
        searched = {rollout.task for rollout in journal.rollouts() if not rollout.test}
    front = {standing.id for standing in outcome.front}
    entrants = [Proposal(x.source, f"{x.id} of {name}.", (SEED,), x.shown) for x in candidates if x.id in front]
    searched = searched.union(*(entrant.shown for entrant in entrants))
    sealed = [task for task in bench.test_tasks if task.id not in searched]
    return replace(bench, test_tasks=sealed), [x for x in entrants if x.source != bench.source]
