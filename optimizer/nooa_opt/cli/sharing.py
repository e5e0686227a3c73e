"""The commands that move a run: export and import."""

from pathlib import Path
from typing import Annotated

import typer

from nooa_opt.cli.options import Force, Json, RunName
from nooa_opt.cli.output import show, show_json
from nooa_opt.settings import ExportFormat


def export(
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, named after the run.")] = None,
    format: Annotated[ExportFormat, typer.Option(help="The whole run, or fine-tuning data.")] = "run",
    candidate: Annotated[str | None, typer.Option(metavar="C", help="Use only this candidate's rollouts.")] = None,
    run: RunName = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a run as one file, or as data for fine-tuning."""
    from nooa_opt import api
    from nooa_opt.report.words import counted
    from nooa_opt.ship.files import require_new

    run = api.load(run).run
    output = output or Path(f"{run}.zip" if format == "run" else f"{run}.{format}.jsonl")
    require_new(output, force)
    done = api.export(output, format=format, run=run, candidate=candidate)
    if as_json:
        show_json(done)
    elif done.lines is None:
        show(f"Wrote {output}, which holds the run's tasks and answers. Open its report.html, or `nooa-opt import` it.")
    else:
        left_out = f" Left out: {counted(done.left_out, 'task')} not recorded in full." if done.left_out else ""
        show(f"Wrote {counted(done.lines, 'conversation')} to {output}, none from a test task.{left_out}")


def import_run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `nooa-opt export` wrote.")], as_json: Json = False
) -> None:
    """Add an exported run to this folder's runs."""
    from nooa_opt import api

    run = api.import_run(file).run
    if as_json:
        show_json({"run": run})
    else:
        show(f"{file} is now run {run}. Read it with `nooa-opt front` and `nooa-opt diff`.")
