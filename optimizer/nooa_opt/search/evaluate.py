"""Scores one agent file as it is."""

import asyncio
from contextlib import closing
from typing import Literal

from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Candidate, Rollout
from nooa_opt.rollout.bench import open_bench
from nooa_opt.rollout.broker import Broker
from nooa_opt.rollout.runner import Runner
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal
from nooa_tasks import Task

Split = Literal["all", "search", "test"]


async def evaluate(
    settings: Settings, progress: Progress, *, split: Split = "all", limit: int | None = None
) -> list[Rollout]:
    async with open_bench(settings) as bench:
        tasks = [*bench.search_tasks * (split != "test"), *bench.test_tasks * (split != "search")][:limit]
        with closing(Journal(":memory:")) as journal:
            runner = Runner(bench.suite, bench.entry, bench.workers, Broker(bench.models, journal, settings))
            slots = asyncio.Semaphore(bench.concurrency)

            async def one(task: Task) -> Rollout:
                async with slots:
                    return (await runner.run(Candidate(SEED, bench.source), task))[0]

            return await asyncio.gather(*map(one, tasks))
