"""Checks the user's agent, suite and models, and sets up all that rollouts need. Nothing is spent here."""

import ast
import gc
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.rollout.models import Models, choose_models
from nooa_opt.rollout.workers import Job, Workers
from nooa_opt.settings import Settings
from nooa_tasks import Live, Signature, Suite, Task
from nooa_tasks.binding import bind
from nooa_tasks.catalogue import BUILT_IN, load_suite, with_scorer
from nooa_tasks.identity import digest_of, scorer_code_digest
from nooa_tasks.packing import pack, samples
from nooa_tasks.scorers import COMPARISONS
from nooa_tasks.splits import split

DEFAULT_CONCURRENCY = 8
FEWEST_TASKS = 2  # on each side: one task cannot both show a fault and be evidence that it was mended
_IDLE_AGENT = "import nooa\n\nclass Idle(nooa.Agent):\n    async def run(self, value):\n        return None\n"


@dataclass(frozen=True)
class Bench:
    settings: Settings
    source: str
    suite: Suite
    entry: Signature
    search_tasks: list[Task]
    test_tasks: list[Task]
    models: Models
    workers: Workers

    @property
    def concurrency(self) -> int:
        return self.settings.concurrency or (1 if self.models.embedded else DEFAULT_CONCURRENCY)

    @cached_property
    def suite_digest(self) -> str:
        """Changes with the tasks or the choice of scorer, but not with the order of rows."""
        with collector_paused():
            return digest_of(self.suite)

    @cached_property
    def scorer_digest(self) -> str:
        """Changes with the code of a scorer of the user's own. See `Runner.first_rescored`."""
        return scorer_code_digest(self.suite)

    @property
    def notes(self) -> list[str]:
        """What the user should know of how the suite was read."""
        chosen = getattr(self.suite.scorer, "func", None)
        notes = [f"Scorer: {name}. {known.__doc__}" for name, known in COMPARISONS.items() if known is chosen]
        searched = len(self.search_tasks)
        unsealed = sum(task.split != "test" for task in self.suite.tasks)
        if unsealed < len(self.suite.tasks) and searched < unsealed:
            notes.append(f"{unsealed - searched:,} search tasks repeat the input of a test task, and are left out.")
        return notes

    def require_enough_to_search(self) -> None:
        name, searched, sealed = self.suite.name, len(self.search_tasks), len(self.test_tasks)
        if searched < FEWEST_TASKS or (self.settings.holdout and sealed < FEWEST_TASKS):
            fixed = any(task.split == "test" for task in self.suite.tasks)
            advice = "Add tasks to each split." if fixed else "Add tasks with other inputs, or change --holdout."
            counts = f"{searched} tasks to search on and {sealed} to test on"
            raise BadInput(f"{name} gives {counts}, and each needs at least {FEWEST_TASKS}. {advice}")


def read_agent(path: str) -> str:
    try:
        source = Path(path).read_bytes().decode("utf-8")
        ast.parse(source.encode(), path)
    except OSError as error:
        seeded = next((suite for suite, seed in BUILT_IN.items() if seed == Path(path).name), None)
        hint = (
            f" `nooa-opt init {seeded}` writes that seed agent as agent.py."
            if seeded and not Path(path).exists()
            else ""
        )
        raise BadInput(f"Cannot read the agent file {path}: {error.strerror}.{hint}") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except SyntaxError as error:
        raise BadInput(f"{path}, line {error.lineno or 1}: {error.msg}.") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise BadInput(f"{path} is not Python that can be read: {error}.") from error
    return source


async def _try_live_inputs(suite: Suite, workers: Workers, models: Models) -> None:
    """An input that cannot be built would otherwise look like an agent that always crashes."""
    for task, name in samples(suite.tasks, Live):
        job = Job(_IDLE_AGENT, "Idle.run", pack({"value": task.inputs[name]}), models.allowed[0])
        if error := (await workers.run(job, {}, lambda: 0.0)).error:
            raise BadInput(f"{suite.name}, {task.where}: {name!r} cannot be built in a worker:\n{error}")


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large suite is millions of lasting objects, and looking for cycles in them as they are made is wasted."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@asynccontextmanager
async def open_bench(settings: Settings) -> AsyncIterator[Bench]:
    source = read_agent(settings.agent)
    with collector_paused():
        suite = load_suite(settings.suite, expected=settings.expected, data_dir=settings.data_dir)
    suite = with_scorer(suite, settings.scorer, settings.rubric)
    comparison = settings.scorer if settings.scorer in COMPARISONS else None
    async with Workers(settings, suite.private_paths) as workers:
        description = await workers.describe(source)
        with collector_paused():
            suite, entry = bind(suite, description.methods, settings.entry, comparison)
            search_tasks, test_tasks = split(suite.tasks, settings.holdout, settings.seed)
        models = choose_models(settings, description.models)
        await _try_live_inputs(suite, workers, models)
        yield Bench(settings, source, suite, entry, search_tasks, test_tasks, models, workers)
