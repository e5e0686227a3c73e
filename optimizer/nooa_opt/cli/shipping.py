"""The commands that face production: apply, check and traces."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nooa_opt.cli.options import Force, Json, RunName, with_settings
from nooa_opt.cli.output import show, show_json, stdout_kept_clear
from nooa_opt.cli.reviewing import CandidateName
from nooa_opt.cli.running import SCORING, Limit
from nooa_opt.errors import BadInput
from nooa_opt.settings import COST_TOLERANCE, Split

if TYPE_CHECKING:
    from nooa_opt.ship.apply import Applied


def apply(
    name: CandidateName = "best",
    force: Annotated[bool, typer.Option("--force", help="Apply it even if it did not win the test.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Revert the last apply.")] = False,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Commit it to a new branch instead.")] = None,
    run: RunName = None,
    as_json: Json = False,
) -> None:
    """Write a candidate into the agent's files."""
    from nooa_opt import api

    if undo and (branch is not None or name != "best"):
        raise BadInput("--undo takes back the last apply, so it takes no candidate and no --branch.")
    result = api.load(run)
    done = result.undo() if undo else result.apply(name, force=force, branch=branch)
    if as_json:
        show_json(done)
    else:
        settings = result.review.settings
        file = (", ".join(done.files) or "the agent's files") if settings.edit else settings.agent
        show(_undone(done, file) if undo else _applied(done, file), *done.notes)


@with_settings(*SCORING)
def check(
    options: dict[str, Any],
    update: Annotated[bool, typer.Option("--update", help="Store today's results as the baseline.")] = False,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, AGENT.baseline.json.")] = None,
    split: Annotated[Split | None, typer.Option(help="By default, the baseline's, or all.")] = None,
    limit: Limit = None,
    cost_tolerance: Annotated[float, typer.Option(metavar="SHARE", help="The rise in cost to allow.")] = COST_TOLERANCE,
    min_score: Annotated[float | None, typer.Option(metavar="SHARE", help="Fail below this score.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write it as Markdown.")] = None,
    as_json: Json = False,
) -> None:
    """Fail if the agent is worse than a baseline, or breaks a task."""
    from nooa_opt import api
    from nooa_opt.report import details
    from nooa_opt.ship.check_reports import finding_lines, headline

    with stdout_kept_clear():
        found = api.check(
            baseline=baseline,
            update=update,
            split=split,
            limit=limit,
            cost_tolerance=cost_tolerance,
            min_score=min_score,
            junit=junit,
            markdown=markdown,
            **options,
        )
    if as_json:
        show_json(found)
    else:
        opening = [f"Wrote the baseline {found.baseline}. Commit it."] if update else []
        opening += [] if update and found.passed else [headline(found)]
        evidence = [details.evidence_view(found.evidence, {})] if found.evidence else []
        show(*opening, *evidence, *finding_lines(found), *found.notes)
    if not found.passed:
        raise typer.Exit(1)


def traces(
    files: Annotated[list[Path], typer.Argument(metavar="TRACES.jsonl...", help="What NOOA_TRACE recorded.")],
    output: Annotated[Path | None, typer.Option(metavar="FILE.jsonl", help="Write a suite here.")] = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write a sheet to correct instead.")] = None,
    corrections: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of id and expected.")] = None,
    keep_answers: Annotated[bool, typer.Option("--keep-answers", help="Take uncorrected answers as right.")] = False,
    entry: Annotated[
        str | None, typer.Option(metavar="Class.method", help="The method, if several were traced.")
    ] = None,
    force: Force = False,
) -> None:
    """Make a suite from production traces and your corrections."""
    from nooa_opt.api.running import suite_errors
    from nooa_opt.report.words import counted
    from nooa_opt.ship import traces
    from nooa_opt.ship.files import require_new, require_writable, write_whole

    target = output or sheet
    if not target or (output and sheet) or target.suffix != (".csv" if sheet else ".jsonl"):
        raise BadInput("Give either --output FILE.jsonl for a suite, or --sheet FILE.csv for a sheet to correct.")
    require_writable(target, sparing=[*files, *filter(None, [corrections])])
    require_new(target, force)
    calls = traces.read_calls(files, entry)
    if corrections:
        with suite_errors():
            traces.correct(calls, corrections)
    harvest = traces.sheet(calls) if sheet else traces.suite(calls, keep_answers)
    write_whole(target, harvest.content)
    if sheet:
        show(f"Wrote {counted(harvest.rows, 'call')} to {sheet}. Fill in `expected`, then give it as --corrections.")
    else:
        left_out = f" Left out: {traces.described(harvest.left_out)}." if harvest.left_out else ""
        show(f"Wrote {counted(harvest.rows, 'task')} to {output}.{left_out}")


def _applied(done: "Applied", file: str) -> str:
    merged = " It is merged with your own edits, which the run did not measure." if done.merged else ""
    if done.commit:
        return f"Committed {done.candidate} to the branch {done.branch} as {done.commit[:10]}.{merged}"
    if not done.changed:
        return f"Nothing to change: {done.candidate} adds nothing to {file}."
    return f"Wrote {done.candidate} into {file}.{merged} `nooa-opt apply --undo` takes it back."


def _undone(done: "Applied", file: str) -> str:
    return f"Took {done.candidate} out of {file}." + " Your later edits are kept." * done.merged
