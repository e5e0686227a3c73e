"""Terminal views of a run as a whole. Markup is off and all text passes `printable`, so text stays text."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from nooa_opt.records import SEED, Outcome, Standing
from nooa_opt.report import review, words
from nooa_opt.report.choices import choices, ties
from nooa_opt.report.review import FATE_MEANINGS, Overview, Step
from nooa_opt.report.spending import Spending

VERDICT_STYLES = {"improved": "green", "cheaper": "green", "worse": "red"}
FATE_STYLES = {"kept": "green", "rejected": "dim", "undecided": "yellow", "finding": "cyan"}
FINDINGS_SHOWN = 3
UNWRAPPED_WIDTH = 400


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False, force_jupyter=False)
    if not made.is_terminal:
        made.width = UNWRAPPED_WIDTH
    return made


def text(content: str, style: str = "") -> Text:
    return Text(words.printable(content), style)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    columns = (Column(heading, overflow="fold") for heading in headings)
    made = Table(*columns, box=None, pad_edge=False, header_style="dim", show_header=any(headings))
    for row in rows:
        made.add_row(*map(text, row))
    return made


def front_table(outcome: Outcome, members: Iterable[Standing]) -> Table:
    def row(one: Standing) -> list[str]:
        test = review.held_out(outcome, one.id)
        figures = [words.score(one), words.cost(one, outcome.cost_unit), f"{one.seconds:.2f} s", str(one.tasks)]
        tested = [test.verdict if test else ""] if outcome.tests else []
        tied = [f"tied with {words.joined(others)}"] if (others := ties(outcome, one.id)) else []
        return [one.id, *figures, *tested, ", ".join([*review.roles(outcome, one.id), *tied])]

    headings = ["", "search score (95%)", "cost per task", "time", "tasks", *(["held-out"] if outcome.tests else [])]
    return table([*headings, ""], map(row, members))


def front_view(outcome: Outcome) -> Group:
    """The verdict, the held-out figures and the front, beside the seed and any pick that has left it."""
    members = {one.id: one for one in (outcome.seed, *outcome.front, outcome.best)}
    beside = [name for name in members if all(one.id != name for one in outcome.front)]
    others = f", with {' and '.join(beside)} for comparison" if beside else ""
    title = f"The front of run {outcome.run}: the best trade-offs between score and cost{others}"
    style = "bold " + VERDICT_STYLES.get(outcome.verdict, "")
    return Group(
        text(review.verdict_sentence(outcome), style),
        *_held_out_table(outcome),
        "",
        text(title, "bold"),
        front_table(outcome, members.values()),
        *_choices(outcome),
    )


def ending(outcome: Outcome, spent: Spending) -> Group:
    spend = f"Spent {spent.total} on {words.counted(outcome.rollouts, 'rollout')}. {spent.caveat}".rstrip()
    why = text(spend if outcome.ended in outcome.summary else f"{spend} The search ended because {outcome.ended}.")
    next_steps = text("Next", "bold"), table(["", ""], _next_steps(outcome))
    return Group("", front_view(outcome), *_findings(outcome), "", why, "", *next_steps)


def runs_table(overviews: Iterable[Overview]) -> Table:
    def row(one: Overview) -> list[str]:
        scores = f"{one.seed_score:.1%} -> {one.best_score:.1%}" if one.best else ""
        return [one.run, one.agent, one.suite, one.verdict, one.best or "", scores, words.dollars(one.spent_usd)]

    return table(["run", "agent", "suite", "verdict", "best", "search score", "spent"], map(row, overviews))


def log_lines(steps: Sequence[Step], outcome: Outcome | None) -> Text:
    lines = Text()
    for step in steps:
        marks = review.roles(outcome, step.id) if outcome and step.id and step.id != SEED else []
        head = f"{step.id or '-':<5} {step.fate:<9} {step.origin}{''.join(f' [{mark}]' for mark in marks)}".rstrip()
        why = " ".join(step.why.split()) if step.fate == "finding" else words.one_line(step.why)
        line = f"{head}: {why}" if why else head
        lines.append(words.printable(line), FATE_STYLES.get(step.fate))
        lines.append(f"\n{'':16}{words.one_line(step.reason)}\n" if step.reason else "\n", "dim")
    fates = {step.fate for step in steps}
    lines.append("".join(f"\n{fate}: {meaning}" for fate, meaning in FATE_MEANINGS.items() if fate in fates), "dim")
    lines.rstrip()
    return lines


def _choices(outcome: Outcome) -> Iterator[RenderableType]:
    if offered := choices(outcome):
        yield from ("", text("Your choices", "bold"))
    for choice in offered:
        yield text(f"- {choice.sentence}")
        if choice.command:
            yield text(f"    {choice.command}", "cyan")


def _findings(outcome: Outcome) -> Iterator[RenderableType]:
    if outcome.findings:
        rest = " (`nooa-opt log` has them all)" if len(outcome.findings) > FINDINGS_SHOWN else ""
        yield from ("", text(f"Problems that the reflector reported without an edit{rest}", "bold"))
        yield from (text(f"- {words.one_line(finding, 600)}") for finding in outcome.findings[-FINDINGS_SHOWN:])


def _held_out_table(outcome: Outcome) -> Iterator[RenderableType]:
    if not outcome.tests:
        return
    seed, unit = outcome.tests[0].seed, outcome.cost_unit
    sure = f"{100 * outcome.tests[0].confidence:.4g}%"
    rows = [[seed.id, f"{seed.score:.1%}", "", words.cost(seed, unit), ""]]
    for test in outcome.tests:
        gain, ratio = words.points(test.gain, test.interval), words.times(test.cost_ratio, test.cost_interval)
        rows.append([test.pick.id, f"{test.pick.score:.1%}", gain, words.cost(test.pick, unit), ratio])
    yield ""
    yield text(f"On {words.grouped(outcome.tests[0].rows, seed.tasks, 'held-out task')}", "bold")
    yield table(["", "score", f"change ({sure})", "cost per task", f"ratio ({sure})"], rows)


def _next_steps(outcome: Outcome) -> Iterator[tuple[str, str]]:
    if outcome.best.id != SEED:
        yield "nooa-opt diff", f"read what {outcome.best.id} changes, and why"
    else:
        yield "nooa-opt log", "see what was tried"
    yield "nooa-opt report", "write the whole run as one HTML page"
