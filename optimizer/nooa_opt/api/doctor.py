"""Tries each thing that a run depends on, and says what it finds."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from nooa import local
from nooa.local import weights
from nooa.unifiedllm.registry import MODEL_FOR_KEY
from nooa_opt.api import shapes
from nooa_opt.api.blocking import wait_for
from nooa_opt.broker.core import Broker, CallRefused
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.broker.models import Models, choose_models
from nooa_opt.config import checked, project_options
from nooa_opt.errors import BadInput, LimitReached, RunStopped
from nooa_opt.records import Candidate
from nooa_opt.report import words
from nooa_opt.rollout.agent_file import read_agent
from nooa_opt.rollout.runner import Runner
from nooa_opt.rollout.sandbox.needs import Needs
from nooa_opt.rollout.sandbox.selftest import check_sandbox
from nooa_opt.rollout.workers import Workers
from nooa_opt.settings import Settings
from nooa_opt.store.git import NO_GIT
from nooa_opt.store.journal import Journal
from nooa_tasks import Signature, Suite, Task

NO_AGENT = os.devnull
CALL_SECONDS = 30
SHAPES_USD = 0.50  # the most for one model. A few cents is usual


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


def examine(options: Mapping[str, Any], *, call: bool) -> list[Finding]:
    """Nothing is spent or downloaded unless `call` is set."""
    values: dict[str, Any] = {"agent": NO_AGENT} | project_options() | checked(options)
    settings = Settings(**values)

    async def gather() -> list[Finding]:
        return [*_installation(), await _sandbox(settings), *[found async for found in _models(settings, call)]]

    return wait_for(gather())


def _installation() -> Iterator[Finding]:
    git = shutil.which("git")
    yield Finding("install", True, f"nooa-opt {version('nooa-opt')} on Python {sys.version.split()[0]}")
    yield Finding("git", bool(git), git or NO_GIT)


async def _sandbox(settings: Settings) -> Finding:
    if settings.no_sandbox:
        return Finding("sandbox", False, "--no-sandbox is set, so model-written code runs with all of your rights.")
    try:
        tried = await check_sandbox(settings)
    except BadInput as error:
        return Finding("sandbox", False, str(error))
    if gaps := [attempt for attempt, held in tried.items() if not held]:
        return Finding("sandbox", False, f"A candidate could {', '.join(gaps)}. A run here needs --no-sandbox.")
    return Finding("sandbox", True, f"A candidate cannot {', '.join(tried)}.")


async def _models(settings: Settings, call: bool) -> AsyncIterator[Finding]:
    keys = [name for name in MODEL_FOR_KEY if os.environ.get(name, "").strip()]
    yield Finding("keys", True, f"Set: {', '.join(keys)}." if keys else f"None of {', '.join(MODEL_FOR_KEY)} is set.")
    named: list[str] = []
    try:
        if settings.agent != NO_AGENT:
            async with Workers(settings, ()) as workers:
                description = await workers.describe(read_agent(settings.agent))
            named = description.models
            yield _grants(workers.needs, description.needs)
    except BadInput as error:
        yield Finding("agent", False, str(error))
    try:
        models = choose_models(settings, named, download=call)
    except BadInput as error:
        yield Finding("model", False, str(error))
        return
    for model in models.prices:
        role, why = ("model", f" ({models.why})") if model in models.allowed else ("reflector", "")
        yield Finding(role, True, f"{model}{why}: {_terms(model, models)}")
        if call:
            yield (answer := await _answer(model, models, settings))
            # No provider stands between us and the embedded model, so there is nothing to find.
            if answer.ok and model in models.allowed and not local.is_local(model):
                async for finding in _shapes(model, models, settings):
                    yield finding


def _grants(needs: Needs, at_loading: list[str]) -> Finding:
    lacking = sorted({*at_loading, *needs.foreseen})
    return Finding("grants", not lacking, needs.advice(lacking) or "The agent's code needs no more --allow options.")


def _terms(model: str, models: Models) -> str:
    if local.is_local(model):
        return "free, and ready." if weights.locate(model).exists() else "free, and downloaded on first use."
    read, written = (f"${price * 1e6:g}" for price in models.prices[model][:2])
    return f"{read} per million input tokens, and {written} for output."


async def _answer(model: str, models: Models, settings: Settings) -> Finding:
    request = {"model": model, "messages": [{"role": "user", "content": "Say OK."}], "max_tokens": 16}
    ledger = CallLedger("reflector", "doctor")
    with closing(Journal(":memory:")) as journal:
        broker = Broker(models, journal, settings)
        try:
            await asyncio.wait_for(broker.complete(request, ledger), CALL_SECONDS)
        except TimeoutError:
            return Finding("call", False, f"{model} gave no answer in {CALL_SECONDS} seconds.")
        except (BadInput, CallRefused, LimitReached, RunStopped) as error:
            return Finding("call", False, str(error))
    return Finding("call", True, f"{model} answered, for {words.dollars(ledger.paid_usd)}.")


async def _shapes(model: str, models: Models, settings: Settings) -> AsyncIterator[Finding]:
    """In the sandbox, since the model writes code. It gets none of the grants that are meant for the user's agent."""
    trial = Candidate("trial", read_agent(shapes.__file__))
    suite = Suite("shapes", [Task(name, {"shape": name, "model": model}) for name in shapes.SHAPES], lambda *_: 1.0)
    passed, is_fit = 0, True
    with closing(Journal(":memory:")) as journal, tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(shapes.__file__, folder)  # where it stands, loading it would import the whole optimizer
        own = Settings(agent=copy, budget=min(settings.budget, SHAPES_USD), no_sandbox=settings.no_sandbox)
        broker = Broker(models, journal, own)
        try:
            async with Workers(own, ()) as workers:
                runner = Runner(suite, Signature("Trial", "run"), workers, broker)
                for task in suite.tasks:
                    rollout, trace = await runner.run(trial, task)
                    fault = rollout.feedback if rollout.crashed else trace.answer
                    passed += not fault
                    is_fit &= not fault or task.id == shapes.IMAGES
                    if fault:  # many good models take no images, so that alone is no failure
                        yield Finding("shape", task.id == shapes.IMAGES, f"{model} fails {task.id}: {fault}")
        except (BadInput, LimitReached, RunStopped) as error:
            is_fit = False
            yield Finding("shape", False, f"The remaining requests were not tried on {model}. {error}")
    count = f"{passed} of {len(suite.tasks)} kinds of request"
    yield Finding("shapes", is_fit, f"{model} passed {count}, for {words.dollars(broker.spent_usd)}.")
