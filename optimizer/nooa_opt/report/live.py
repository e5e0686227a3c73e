"""A run's progress on stderr: a live panel on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from nooa_opt.progress import Progress
from nooa_opt.records import Candidate, Decision, Outcome, Rejection
from nooa_opt.report import terminal, words

QUIET_SECONDS = 10
FRONT_ROWS = 8
FATES = {"kept": "is kept for now", "undecided": "is undecided", "dropped": "is dropped"}


@contextmanager
def shown_progress(budget: float) -> Iterator[Progress]:
    console = terminal.console(stderr=True)
    if not console.is_interactive:
        yield Lines(console, budget)
        return
    view = Panel(console, budget)
    try:
        yield view
    finally:
        view.live.stop()


class Lines(Progress):
    """A line for each decision, and a sign of life when there has been none for a while."""

    def __init__(self, console: Console, budget: float) -> None:
        self.console, self.budget = console, budget
        self.activity, self.usd, self.tokens, self.rollouts = "", 0.0, 0, 0
        self.outcome: Outcome | None = None
        self.started = self.last_said = time.monotonic()

    def note(self, text: str) -> None:
        self.say(words.printable(text))

    def doing(self, text: str) -> None:
        self.activity = words.one_line(text)
        self.update()

    def spent(self, usd: float, tokens: int, rollouts: int) -> None:
        self.usd, self.tokens, self.rollouts = usd, tokens, rollouts
        self.update()

    def decided(self, candidate: Candidate, decision: Decision) -> None:
        line = f"{candidate.id} ({candidate.operator} on {' and '.join(candidate.parents)}) {FATES[decision.fate]}: "
        line += decision.why
        self.say(words.one_line(line), terminal.FATE_STYLES.get(decision.fate, ""))

    def rejected(self, rejection: Rejection) -> None:
        fate = "finding" if rejection.finding else "rejected"
        what = "The reflector reports a problem" if rejection.finding else "A rewrite was rejected before it ran"
        line = f"{what} ({rejection.operator} on {rejection.parent}): {rejection.why}"
        self.say(words.one_line(line), terminal.FATE_STYLES[fate])

    def front(self, outcome: Outcome) -> None:
        earlier, self.outcome = self.outcome, outcome
        if not earlier or [one.id for one in earlier.front] != [one.id for one in outcome.front]:
            members = (f"{one.id} {one.score:.0%} at {words.cost(one, outcome.cost_unit)}" for one in outcome.front)
            self.say(f"Best trade-offs so far: {', '.join(members)} [{self.totals()}]")

    def update(self) -> None:
        if time.monotonic() - self.last_said > QUIET_SECONDS:
            self.say(f"{self.activity} [{self.totals()}]".strip())

    def totals(self) -> str:
        money = f"{words.dollars(self.usd)} of {words.dollars(self.budget)}"
        spend = money if self.usd else words.counted(self.tokens, "token")
        elapsed = timedelta(seconds=int(time.monotonic() - self.started))
        return f"{spend}, {words.counted(self.rollouts, 'rollout')}, {elapsed}"

    def say(self, line: str, style: str = "") -> None:
        self.last_said = time.monotonic()
        self.console.print(Text(line, style), soft_wrap=True)


class Panel(Lines):
    """The same lines, above a panel that shows the front, the spend and what is being tried."""

    def __init__(self, console: Console, budget: float) -> None:
        super().__init__(console, budget)
        self.spinner = Spinner("dots")
        self.live = Live(console=console, get_renderable=self.render, transient=True, redirect_stdout=False)

    def front(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def update(self) -> None:
        self.live.start()  # only now, so that a model's download has had the screen to itself

    def render(self) -> Group:
        spend = Table.grid(padding=(0, 1))
        bar = [ProgressBar(self.budget, self.usd, width=24)] if self.usd else []
        spend.add_row(*bar, self.totals())
        self.spinner.update(text=Text(self.activity))
        outcome = self.outcome
        front: list[Table | str] = [terminal.front_table(outcome, outcome.front[-FRONT_ROWS:]), ""] if outcome else []
        return Group("", *front, spend, self.spinner)
