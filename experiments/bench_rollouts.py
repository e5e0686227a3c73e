"""What the rollout benchmarks share: a scripted model in a process of its own, and the real path of a rollout."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import platform
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path

import psutil

from nooa_opt.records import Candidate, Rollout
from nooa_opt.rollout.bench import open_bench
from nooa_opt.rollout.broker import Broker
from nooa_opt.rollout.runner import Runner
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))

from tests.support.model_server import ModelServer, value  # noqa: E402

AGENT = ROOT / "agents" / "triage.py"
MACHINE = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"


class Model:
    """Answers at once while `open` is set, and counts the requests that it gets."""

    def __init__(self) -> None:
        self.open, self.calls, urls = multiprocessing.Event(), multiprocessing.Value("i"), multiprocessing.Queue()
        self.open.set()
        multiprocessing.Process(target=self._serve, args=[urls], daemon=True).start()
        self.url = urls.get()

    def _serve(self, urls: "multiprocessing.Queue[str]") -> None:
        urls.put(ModelServer(self._reply).url)
        multiprocessing.parent_process().join()

    def _reply(self, _: object) -> str:
        with self.calls.get_lock():
            self.calls.value += 1
        self.open.wait()
        return value("billing")

    async def hold(self, count: int) -> None:
        """Keep requests waiting, and return once `count` more of them are."""
        self.open.clear()
        wanted = self.calls.value + count
        while self.calls.value < wanted:
            await asyncio.sleep(0.05)


@contextlib.contextmanager
def empty_project() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows = [{"message": f"I was charged twice for order {n}.", "expected": "billing"} for n in range(5000)]
        Path("suite.jsonl").write_text("\n".join(map(json.dumps, rows)))
        yield Path(folder)


@contextlib.asynccontextmanager
async def rollouts(model: Model, **options: object) -> AsyncIterator[Callable[[int, int], Awaitable[list[Rollout]]]]:
    """Gives `run(count, concurrency)`. Every rollout has a new task, so none is replayed."""
    models = {"model": ("openai/task",), "price": ("openai/task=1,4",), "api_base": model.url, "budget": 1000}
    settings = Settings(agent=str(AGENT), suite="suite.jsonl", holdout=0, concurrency=128, **models, **options)
    async with open_bench(settings) as bench:
        with contextlib.closing(Journal(Path(f"journal-{time.monotonic_ns()}.sqlite"))) as journal:
            runner = Runner(bench.suite, bench.entry, bench.workers, Broker(bench.models, journal, settings))
            tasks, seed = iter(bench.search_tasks), Candidate("c0", bench.source)

            async def one(slots: asyncio.Semaphore) -> Rollout:
                async with slots:
                    rollout, trace = await runner.run(seed, next(tasks))
                if rollout.score != 1 or rollout.calls != 1:
                    raise RuntimeError(f"A rollout went wrong: {rollout}")
                journal.record_rollout(rollout, trace)
                return rollout

            async def run(count: int, concurrency: int) -> list[Rollout]:
                slots = asyncio.Semaphore(concurrency)
                return await asyncio.gather(*(one(slots) for _ in range(count)))

            yield run


def fork_servers(pid: int | None = None) -> list[psutil.Process]:
    return [child for child in psutil.Process(pid).children() if "boot.py" in " ".join(child.cmdline())]


def own_cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def children_cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[2:4])


def publish(name: str, lines: list[str]) -> None:
    (ROOT / "reports").mkdir(exist_ok=True)
    (ROOT / "reports" / name).write_text(page := "\n".join(lines) + "\n")
    print(page)
