"""The commands that read a run: runs, front, log, show, diff and report."""

import atexit
import gc
from pathlib import Path
from typing import Annotated

import typer

from nooa_opt.cli.options import Json, RunName
from nooa_opt.cli.output import complain, show, show_exactly, show_json
from nooa_opt.errors import BadInput

CANDIDATE_HELP = "An id such as c3, or seed, best, top, cheapest or under_max_cost."
CandidateName = Annotated[str, typer.Argument(metavar="C", help=CANDIDATE_HELP)]


def runs(as_json: Json = False) -> None:
    """List the runs in this folder."""
    from nooa_opt import api
    from nooa_opt.report import terminal

    overviews = api.runs()
    if as_json:
        show_json({"runs": overviews})
    else:
        show(terminal.runs_table(overviews) if overviews else "No run yet. Start one with `nooa-opt evolve`.")


def front(
    run: RunName = None,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the front as CSV.")] = False,
) -> None:
    """Show the verdict, and the best trade-offs between score and cost."""
    from nooa_opt import api, escaping
    from nooa_opt.report import tables, terminal

    _at_most_one(json=as_json, csv=as_csv)
    result = api.load(run)
    if as_json:
        show_json(result.outcome)
    elif as_csv:
        show_exactly(escaping.as_csv(tables.front_rows(result.review)))
    else:
        show(terminal.front_view(result.outcome))
        if not (result.review.finished or result.review.live):
            show("\nIt was stopped. `nooa-opt evolve --resume` continues the latest run.")


def log(run: RunName = None, as_json: Json = False) -> None:
    """List every proposed rewrite, and what became of it."""
    from nooa_opt import api
    from nooa_opt.report import terminal

    review = api.load(run).review
    if as_json:
        show_json({"run": review.id, "steps": review.steps})
    else:
        show(terminal.log_lines(review.steps, review.latest))


def show_candidate(
    name: CandidateName = "best",
    task: Annotated[str | None, typer.Option(metavar="T", help="Show its trace on this task.")] = None,
    source: Annotated[bool, typer.Option("--source", help="Print only its source.")] = False,
    file: Annotated[str | None, typer.Option(metavar="PATH", help="Print only this one of its files.")] = None,
    run: RunName = None,
    as_json: Json = False,
) -> None:
    """Show a candidate and its results, or one trace."""
    from nooa_opt import api
    from nooa_opt.report import details, shipped_data

    _at_most_one(source=source, task=task is not None)
    _at_most_one(source=source, json=as_json)
    _at_most_one(file=file is not None, task=task is not None)
    _at_most_one(file=file is not None, json=as_json)
    review = api.load(run).review
    candidate = review.candidate(name)
    if source or file is not None:
        show_exactly(review.file(candidate, file))
    elif task is None and as_json:
        show_json({"run": review.id} | vars(review.profile(candidate)))
    elif task is None:
        show(details.profile_view(review.profile(candidate), shipped_data.first_rows(candidate.tree)))
    elif as_json:
        samples = [vars(rollout) | vars(trace) for rollout, trace in review.traces(candidate.id, task)]
        show_json({"run": review.id, "candidate": candidate.id, "task": task, "rollouts": samples})
    else:
        show(*(details.trace_view(*sample) for sample in review.traces(candidate.id, task)))


def diff(
    first: Annotated[str | None, typer.Argument(metavar="A", help=CANDIDATE_HELP)] = None,
    second: Annotated[str | None, typer.Argument(metavar="B", help="Without it, the seed is compared to A.")] = None,
    patch: Annotated[bool, typer.Option("--patch", help="Print a patch that `git apply` takes.")] = False,
    run: RunName = None,
    as_json: Json = False,
) -> None:
    """Show what a candidate changes, why, and to what effect."""
    from nooa_opt import api

    _at_most_one(patch=patch, json=as_json)
    result = api.load(run)
    before, after = (first, second) if first and second else ("seed", first or "best")
    if patch:
        show_exactly(result.patch(after, against=before))
    elif as_json:
        show_json(result.diff(after, against=before))
    else:
        from nooa_opt.report.diff_view import difference_view

        show(difference_view(result.diff(after, against=before)))


def report(
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, in .nooa-opt/.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep the page current while the run goes on.")] = False,
    run: RunName = None,
) -> None:
    """Write a run as one HTML page that works offline."""
    from nooa_opt import api

    # Spares a large run seconds of tidying at exit. Where users' code runs, that tidying is what flushes its files.
    atexit.register(gc.freeze)
    result = api.load(run)
    path = result.report(output, refreshing=watch)
    show(path.absolute().as_uri())
    if watch and not result.review.finished:
        complain("Keeping it current while the run goes on. Ctrl-C stops watching, and leaves the run alone.")
        result.watch(path)


def _at_most_one(**chosen: bool) -> None:
    if sum(chosen.values()) > 1:
        raise BadInput(f"Give only one of {' and '.join(f'--{name}' for name in chosen)}.")
