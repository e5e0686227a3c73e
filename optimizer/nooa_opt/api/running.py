"""The calls that run an agent. Each imports the search when it is called, so that reviewing stays quick."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, get_args

from nooa_opt.api.blocking import wait_for
from nooa_opt.api.objects import as_options
from nooa_opt.api.results import Evaluation, Result, load
from nooa_opt.config import Options, StrPath, checked, inherited, resolve
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.progress import Progress
from nooa_opt.records import Rejection
from nooa_opt.report.review import Step
from nooa_opt.settings import Settings, Split
from nooa_opt.ship.output import require_fit_output, write_output
from nooa_opt.shipped import data_warning
from nooa_opt.store.runs import run_ids

if TYPE_CHECKING:
    from nooa_opt.rollout.run_setup import RunSetup
    from nooa_tasks import Task

Agent = StrPath | type  # a file, or a class


def evolve(
    agent: Agent | None = None,
    *,
    resume: bool = False,
    output: StrPath | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Result:
    """Search for a better version of the agent. It blocks, and works under a notebook's running loop too."""
    with _saying_how_to_resume(resume, output):
        return load(wait_for(_evolve(agent, resume, output, progress, options)))


async def aevolve(
    agent: Agent | None = None,
    *,
    resume: bool = False,
    output: StrPath | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Result:
    """`evolve`, on the caller's loop."""
    with _saying_how_to_resume(resume, output):
        return load(await _evolve(agent, resume, output, progress, options))


def evaluate(
    agent: Agent | None = None,
    *,
    split: Split = "all",
    limit: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Evaluation:
    """Score the agent as it is."""
    return wait_for(aevaluate(agent, split=split, limit=limit, progress=progress, **options))


async def aevaluate(
    agent: Agent | None = None,
    *,
    split: Split = "all",
    limit: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Evaluation:
    """`evaluate`, on the caller's loop."""
    return await run_evaluation(resolve(as_options({"agent": agent, **options})), split, limit, progress)


def submit(
    file: StrPath, *, run: str | None = None, budget: float | None = None, progress: Progress | None = None
) -> Step:
    """Score your own edit of the agent into a run. `budget` is a new total for the run.

    `file` is the agent's file or a copy, another editable file, or a folder such as `output` gives.
    An edit that a gate refuses raises `BadInput`.
    """
    from nooa_opt.search import evolve as search
    from nooa_opt.ship.submission import read_edit

    result = load(run)
    edit = read_edit(Path(file), result.review)
    with _shown(progress, resolve({"budget": budget}, result.review.settings)) as view, suite_errors():
        entered = wait_for(search.submit(edit, view, result.run, budget))
    if isinstance(entered, Rejection):
        raise BadInput(f"{file} was rejected: {entered.why}")
    return load(result.run).review.lineage[entered[0].id]


@contextmanager
def suite_errors() -> Iterator[None]:
    """So that callers have one kind of bad input to catch."""
    from nooa_tasks import SuiteError

    try:
        yield
    except SuiteError as error:
        raise BadInput(str(error)) from error


async def _evolve(
    agent: Agent | None, resume: bool, output: StrPath | None, progress: Progress | None, options: Options
) -> str:
    settings = _settings_of_run(as_options({"agent": agent, **options}), resume)
    if output:
        require_fit_output(Path(output), settings)
    from nooa_opt.search import evolve as search

    with _shown(progress, settings) as view, suite_errors(), _reporting_agreement(view):
        outcome = await search.evolve(settings, view, resume=resume)
        for examples in write_output(Path(output), load(outcome.run).review) if output else ():
            view.note(data_warning(examples))
    return outcome.run


def _settings_of_run(options: Mapping[str, Any], resume: bool) -> Settings:
    if resume:
        return resolve(options, load().review.settings)
    given = checked(options)
    earlier = given.get("start_from")
    return resolve((inherited(load(earlier).review.settings, given) if earlier else {}) | given)


async def run_evaluation(
    settings: Settings,
    split: Split,
    limit: int | None,
    progress: Progress | None,
    choose: "Callable[[RunSetup, list[Task]], list[Task]]" = lambda _, drawn: drawn,
) -> Evaluation:
    """`choose` gives the tasks to run, from those that the split and the limit draw."""
    if limit is not None and limit < 1:
        raise BadInput(f"--limit must be 1 or more, not {limit}.")
    if split not in get_args(Split):
        raise BadInput(f"--split must be one of {', '.join(get_args(Split))}, not {split!r}.")
    from nooa_opt.search import evaluate as search

    with _shown(progress, settings) as view, suite_errors(), _reporting_agreement(view):
        return Evaluation(*await search.evaluate(settings, view, split=split, limit=limit, choose=choose))


@contextmanager
def _reporting_agreement(progress: Progress) -> Iterator[None]:
    from nooa_tasks.scorers.grades import agreements

    with agreements() as agreed:
        yield
    if agreed:
        share = f"{sum(agreed):,} of {len(agreed):,} answers ({sum(agreed) / len(agreed):.0%})"
        progress.note(f"The judge agrees with the labels on {share}.")


def _shown(progress: Progress | None, settings: Settings) -> AbstractContextManager[Progress]:
    from nooa_opt.report.live import shown_progress

    return nullcontext(progress) if progress else shown_progress(settings.budget)


@contextmanager
def _saying_how_to_resume(resume: bool, output: StrPath | None) -> Iterator[None]:
    earlier = run_ids()
    try:
        yield
    except (KeyboardInterrupt, RunStopped, OSError) as stop:
        if resume or run_ids() != earlier:
            command = ["nooa-opt", "evolve", "--resume", *(["--output", str(output)] if output else [])]
            stop.add_note(f"The run is saved. Continue it with: {shlex.join(command)}")
        raise
