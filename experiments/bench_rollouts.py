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

from nooa_opt.broker.core import Broker
from nooa_opt.records import Candidate, Rollout
from nooa_opt.rollout.run_setup import open_setup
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
async def rollouts(
    model: Model, changed: str = "", **options: object
) -> AsyncIterator[Callable[[int, int], Awaitable[list[Rollout]]]]:
    """Gives `run(count, concurrency)`. Every rollout has a new task, so none is replayed.

    `changed` names an editable module, to run a rewrite of it in place of the seed.
    """
    models = {"model": ("openai/task",), "price": ("openai/task=1,4",), "api_base": model.url, "budget": 1000}
    settings = Settings(suite="suite.jsonl", holdout=0, concurrency=128, **models, **{"agent": str(AGENT)} | options)
    async with open_setup(settings) as setup:
        with contextlib.closing(Journal(Path(f"journal-{time.monotonic_ns()}.sqlite"))) as journal:
            runner = Runner(setup.suite, setup.entry, setup.workers, Broker(setup.models, journal, settings))
            tasks, candidate = iter(setup.search_tasks), Candidate("c0", setup.source, files=setup.files)
            if changed:
                candidate = Candidate(
                    "c1", setup.source, files={**setup.files, changed: setup.files[changed] + "X = 1\n"}
                )

            async def one(slots: asyncio.Semaphore) -> Rollout:
                async with slots:
                    rollout, trace = await runner.run(candidate, next(tasks))
                if rollout.score != 1 or rollout.calls != 1:
                    raise RuntimeError(f"A rollout went wrong: {rollout}")
                journal.record_rollout(rollout, trace)
                return rollout

            async def run(count: int, concurrency: int) -> list[Rollout]:
                slots = asyncio.Semaphore(concurrency)
                return await asyncio.gather(*(one(slots) for _ in range(count)))

            yield run


MODULE = '''"""Rules for part {n} of the shop."""

import re

LIMIT = {n}
TABLE = {{"standard": 5, "express": 12, "overnight": 30}}


class Ledger{n}:
    """Keeps amounts by customer."""

    def __init__(self) -> None:
        self.amounts: dict[str, float] = {{}}

    def add(self, customer: str, amount: float) -> None:
        self.amounts[customer] = self.amounts.get(customer, 0.0) + amount

    def total(self) -> float:
        return sum(self.amounts.values())


def fee(service: str, weight: float) -> float:
    """The price of sending a parcel."""
    return TABLE[service] + max(0.0, weight - LIMIT) * 0.5


def order_numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"order (\\d+)", text)]


def is_large(amount: float) -> bool:
    return amount > LIMIT
'''


def write_package(name: str, files: int, imported: int) -> str:
    """A package of that many files under src/, of which the agent imports some. Gives the agent's path."""
    (folder := Path("src", name)).mkdir(parents=True)
    (folder / "__init__.py").touch()
    for n in range(files - 2):
        (folder / f"part{n}.py").write_text(MODULE.format(n=n))
    # Through one module, as in a real package. The agent's own file then stays the same size.
    (folder / "part0.py").write_text("".join(f"from {name} import part{n}\n" for n in range(1, imported - 2)))
    source = AGENT.read_text().replace("from nooa import", f"from {name} import part0\nfrom nooa import")
    (folder / "agent.py").write_text(source)
    return str(folder / "agent.py")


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
