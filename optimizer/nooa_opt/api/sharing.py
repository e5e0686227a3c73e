"""Takes a run out of the store, for a teammate or for fine-tuning, and brings one in."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from nooa_opt.api.results import Result, load
from nooa_opt.config import StrPath
from nooa_opt.errors import BadInput
from nooa_opt.settings import ExportFormat
from nooa_opt.ship.files import require_writable, write_whole


@dataclass(frozen=True)
class Exported:
    run: str
    file: str
    lines: int | None = None  # of training data
    left_out: int = 0  # successful tasks whose requests the run did not record in full


def export(
    output: StrPath, *, format: ExportFormat = "run", run: str | None = None, candidate: str | None = None
) -> Exported:
    """Write a whole run as one file, or its successful search rollouts as `chat` or `atif` lines."""
    from nooa_opt.ship.bundle import packed
    from nooa_opt.ship.training import training_data

    if format not in get_args(ExportFormat):
        raise BadInput(f"--format must be one of {', '.join(get_args(ExportFormat))}, not {format!r}.")
    if format == "run" and (candidate or Path(output).suffix == ".jsonl"):
        raise BadInput(
            "--format run writes a zip file of every candidate. For training data, use --format chat or atif."
        )
    review = load(run).review
    require_writable(Path(output), sparing=review.inputs)
    if format == "run":
        write_whole(Path(output), packed(review))
        return Exported(review.id, str(output))
    data = training_data(review, format, candidate)
    write_whole(Path(output), data.content)
    return Exported(review.id, str(output), data.lines, data.left_out)


def import_run(file: StrPath) -> Result:
    """Add a run that `export` wrote to this folder's runs, as the latest."""
    from nooa_opt.ship.bundle import unpack

    return load(unpack(Path(file)))
