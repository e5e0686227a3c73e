"""The commands that run an agent: evolve, eval and submit."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nooa_opt.cli.options import Json, RunName, with_settings
from nooa_opt.cli.output import complain, show, show_json, stdout_kept_clear
from nooa_opt.settings import Split

SCORING = ("agent", "Suite", "Models", "Limits", "Sandbox")
Limit = Annotated[int | None, typer.Option(metavar="N", help="Use only this many tasks, drawn by --seed.")]


@with_settings(*SCORING, "Search")
def evolve(
    options: dict[str, Any],
    resume: Annotated[bool, typer.Option("--resume", help="Continue the latest run, with its options.")] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Save the best candidate here. With --edit, a folder.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Search for a better version of an agent."""
    from nooa_opt import api
    from nooa_opt.report import terminal
    from nooa_opt.report.measured import moving_notes
    from nooa_opt.report.review import supported
    from nooa_opt.report.spending import spending

    try:
        with stdout_kept_clear():
            result = api.evolve(resume=resume, output=output, **options)
    except KeyboardInterrupt as interrupt:
        complain(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
        raise
    if as_json:
        show_json(result.outcome)
        complain(result.summary)
    else:
        won = supported(result.outcome, result.outcome.best.id)
        summary = terminal.ending(result.outcome, spending(result.review))
        show(summary, *(() if won else moving_notes(result.review)))


@with_settings(*SCORING)
def evaluate(
    options: dict[str, Any],
    split: Annotated[Split, typer.Option(help="Which tasks to use.")] = "all",
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Score an agent as it is."""
    from nooa_opt import api
    from nooa_opt.report import details

    with stdout_kept_clear():
        evaluation = api.evaluate(split=split, limit=limit, **options)
    if as_json:
        show_json(vars(evaluation.standing) | {"spent_usd": evaluation.spent_usd, "results": evaluation.results})
    else:
        show(details.evaluation_view(evaluation.standing, evaluation.results, evaluation.spent_usd))


def submit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Your own edit: a file, or a folder of them.")],
    budget: Annotated[float | None, typer.Option(metavar="USD", help="A new total for the whole run.")] = None,
    run: RunName = None,
    as_json: Json = False,
) -> None:
    """Add your own edit to a run, and score it."""
    from nooa_opt import api

    with stdout_kept_clear():
        step = api.submit(file, run=run, budget=budget)
    if as_json:
        show_json(step)
    else:
        show(f"Added {file} as {step.id}, which is {step.fate}: {step.why}", f"Read it with `nooa-opt diff {step.id}`.")
