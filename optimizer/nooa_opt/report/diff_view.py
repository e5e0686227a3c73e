"""The terminal view of a rewrite."""

from collections.abc import Iterator

from rich.console import RenderableType, group

from nooa_opt.report.details import evidence_view
from nooa_opt.report.difference import Difference, label, name_of_files
from nooa_opt.report.lines import marked_lines
from nooa_opt.report.terminal import VERDICT_STYLES, table, text
from nooa_opt.rewrite.syntax.changes import Change

_SIGNS = {"same": " ", "old": "-", "new": "+"}
_STYLES = {"same": "", "old": "red", "new": "green"}


@group()
def difference_view(difference: Difference) -> Iterator[RenderableType]:
    title = text(
        f"{name_of_files(difference)}: {difference.before} -> {difference.after} in run {difference.run}", "bold"
    )
    if difference.verdict:
        title.append(f", {difference.verdict}", VERDICT_STYLES.get(difference.verdict, "yellow"))
    yield title
    if not difference.changes:
        yield "Nothing differs. `nooa-opt log` lists the other candidates."
        return
    if difference.models:
        yield text(f"Measured with {difference.models}", "dim")
    for evidence in difference.evidence:
        yield from ("", evidence_view(evidence, difference.gists))
    if not difference.evidence:
        yield from ("", "These two share no task, apart from any that were shown while they were written.")
    if difference.steps:
        yield from ("", text("Why", "bold"))
        yield table(["", "", ""], ([step.id or "", step.operator, step.reason] for step in difference.steps))
    if difference.notices:
        yield from ("", text("Look twice", "bold yellow"))
        yield table(["", ""], (["!", notice.text] for notice in difference.notices))
    for change in difference.changes:
        yield from ("", *_change_lines(change))


def _change_lines(change: Change) -> Iterator[RenderableType]:
    yield text(change.symbol, "bold cyan").append(f"  {label(change)}", "not bold")
    for number, hunk in enumerate(marked_lines(change.before, change.after)):
        if number:
            yield text("  ⋮", "dim")
        yield from (text(f"{_SIGNS[mark]} {line}", _STYLES[mark]) for mark, line in hunk)
