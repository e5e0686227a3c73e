"""Checks the user's agent, suite and models, and sets up all that rollouts need. Nothing is spent here."""

import ast
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.rollout.models import Models, choose_models
from nooa_opt.rollout.workers import Workers
from nooa_opt.settings import Settings
from nooa_tasks import Signature, Suite, Task
from nooa_tasks.binding import bind
from nooa_tasks.catalogue import load_suite
from nooa_tasks.splits import split

DEFAULT_CONCURRENCY = 8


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


def read_agent(path: str) -> str:
    try:
        source = Path(path).read_bytes().decode("utf-8")
        ast.parse(source.encode(), path)
    except OSError as error:
        raise BadInput(f"Cannot read the agent file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except SyntaxError as error:
        raise BadInput(f"{path}, line {error.lineno}: {error.msg}.") from error
    return source


@asynccontextmanager
async def open_bench(settings: Settings) -> AsyncIterator[Bench]:
    source = read_agent(settings.agent)
    suite = load_suite(settings.suite, expected=settings.expected)
    async with Workers(settings, suite.private_paths) as workers:
        description = await workers.describe(source)
        suite, entry = bind(suite, description.methods, settings.entry)
        models = choose_models(settings, description.models)
        search_tasks, test_tasks = split(suite.tasks, settings.holdout, settings.seed)
        yield Bench(settings, source, suite, entry, search_tasks, test_tasks, models, workers)
