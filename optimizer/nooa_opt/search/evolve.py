"""Sets up a run, or reopens one, and takes it to its verdict."""

from contextlib import closing
from pathlib import Path

from nooa_opt.progress import Progress
from nooa_opt.records import Outcome
from nooa_opt.rollout.bench import open_bench
from nooa_opt.rollout.broker import Broker
from nooa_opt.rollout.runner import Runner
from nooa_opt.search.loop import Search
from nooa_opt.settings import Settings
from nooa_opt.store.archive import Archive
from nooa_opt.store.runs import ARCHIVE, create_run


async def evolve(settings: Settings, progress: Progress, *, resume: bool = False) -> Outcome:
    async with open_bench(settings) as bench:
        progress.note(f"Model: {bench.models.allowed[0]} ({bench.models.why}).")
        run = create_run(settings)
        with closing(run.journal), closing(Archive(ARCHIVE, run.id, Path(settings.agent).name)) as archive:
            broker = Broker(bench.models, run.journal, settings)
            runner = Runner(bench.suite, bench.entry, bench.workers, broker)
            return await Search(bench, run, broker, runner, archive, progress).finish()
