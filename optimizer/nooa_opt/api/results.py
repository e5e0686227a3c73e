"""What the Python interface gives back."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nooa_opt import stats
from nooa_opt.config import StrPath
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.records import SEED, Outcome, Rollout, Standing, Trace, VerdictName
from nooa_opt.report import tables
from nooa_opt.report.lines import patch
from nooa_opt.report.measured import as_measured, moving_notes
from nooa_opt.report.review import Overview, Review, verdict_sentence
from nooa_opt.ship.apply import Applied, apply, require_support, undo
from nooa_opt.ship.files import require_writable, write_whole
from nooa_opt.store.runs import STORE, open_run, run_ids

if TYPE_CHECKING:
    import pandas as pd

    from nooa_opt.report.difference import Difference

WATCH_SECONDS = 3.0


@dataclass(frozen=True)
class Evaluation:
    """One agent's figures on a suite."""

    results: list[Rollout]
    spent_usd: float  # all that was paid, a judge's calls included

    @property
    def standing(self) -> Standing:
        return stats.standing(SEED, self.results)

    @property
    def score(self) -> float:
        return self.standing.score

    @property
    def cost_usd(self) -> float:
        """The mean cost of one task, as for a candidate."""
        return self.standing.cost_usd

    def rollouts(self) -> "pd.DataFrame":
        return tables.rollout_frame(self.results)

    def __repr__(self) -> str:
        return f"<Evaluation: {self.score:.1%} on {len(self.results)} tasks>"


class Result:
    """A run as it stood when it was loaded. A candidate is named by its id, or as `seed`, `best` or `cheapest`."""

    def __init__(self, run: str | None = None) -> None:
        self.review = Review(open_run(run))

    def __repr__(self) -> str:
        return f"<Result of run {self.run}: {self.summary if self.review.latest else 'not started'}>"

    @property
    def run(self) -> str:
        return self.review.id

    @property
    def outcome(self) -> Outcome:
        return self.review.outcome

    @property
    def verdict(self) -> VerdictName:
        return self.outcome.verdict

    @property
    def summary(self) -> str:
        return verdict_sentence(self.outcome)

    def front(self) -> "pd.DataFrame":
        return tables.frame(tables.front_rows(self.review))

    def candidates(self) -> "pd.DataFrame":
        return tables.frame(tables.candidate_rows(self.review))

    def log(self) -> "pd.DataFrame":
        """Every proposal, the rejected ones too."""
        return tables.frame([vars(step) for step in self.review.steps])

    def rollouts(self, candidate: str | None = None) -> "pd.DataFrame":
        """Of one candidate, or of all."""
        return tables.rollout_frame(self.review.journal.rollouts(candidate and self.review.candidate(candidate).id))

    def spending(self) -> "pd.DataFrame":
        return tables.frame(tables.spending_rows(self.review))

    def source(self, candidate: str = "best", path: StrPath | None = None) -> str:
        """The text of the agent's file, or of another that `edit` named."""
        return self.review.file(self.review.candidate(candidate), None if path is None else str(path))

    def files(self, candidate: str = "best") -> dict[str, str]:
        """The text of each file in which it differs from the seed, by path."""
        changed = self.review.candidate(candidate).tree.since(self.review.seed.tree)
        return {path or self.review.settings.agent: text for path, text in changed.items()}

    def trace(self, candidate: str, task: str) -> Trace:
        return self.review.traces(self.review.candidate(candidate).id, task)[0][1]

    def diff(self, candidate: str = "best", *, against: str = "seed") -> "Difference":
        from nooa_opt.report.difference import difference

        return difference(self.review, self.review.candidate(against), self.review.candidate(candidate))

    def patch(self, candidate: str = "best", *, against: str = "seed") -> str:
        """From the seed, it gives what `apply` would write."""
        before, after = map(self.review.candidate, (against, candidate))
        to_ship = before.id == SEED and not self._is_no_winner(candidate)
        return patch(self.review.agent, before.tree, as_measured(self.review, after).tree if to_ship else after.tree)

    def apply(self, candidate: str = "best", *, force: bool = False, branch: str | None = None) -> Applied:
        """Write it into the agent's files or, with `branch`, commit it to a new branch and leave them alone."""
        chosen = self.review.candidate(candidate)
        if self._is_no_winner(candidate):
            return Applied(self.run, SEED, str(self.review.agent), changed=False, notes=moving_notes(self.review))
        if not force:
            require_support(self.review, chosen)
        if branch is None:
            return apply(self.review, chosen)
        from nooa_opt.ship.branch import commit_to_branch

        return commit_to_branch(self.review, chosen, branch)

    def _is_no_winner(self, candidate: str) -> bool:
        """Whether a role such as `best` fell to the seed. Only its own name asks for the seed to be written."""
        return self.review.candidate(candidate).id == SEED and candidate not in ("seed", SEED)

    def undo(self) -> Applied:
        """Take back the last `apply` to this run's agent."""
        return undo(self.review.agent)

    def report(self, output: StrPath | None = None, *, refreshing: bool = False) -> Path:
        """Write the HTML page. With `refreshing`, an unfinished run's page reloads itself."""
        from nooa_opt.report.page import page

        path = Path(output) if output else STORE / f"report-{self.run}.html"
        require_writable(path, sparing=self.review.inputs)
        write_whole(path, page(self.review, refreshing and not self.review.finished))
        return path

    def watch(self, output: StrPath | None = None) -> None:
        """Write the page again whenever the run has moved on, and once more when it ends or stops."""
        shown = None
        while self.review.live:
            latest, began = Result(self.run), time.monotonic()
            if latest.review.mark != shown:
                shown = latest.review.mark
                latest.report(output, refreshing=True)
            time.sleep(max(WATCH_SECONDS, 4 * (time.monotonic() - began)))  # most of the CPU is the run's
        Result(self.run).report(output)


def load(run: str | None = None) -> Result:
    """A run in this folder. By default, the latest."""
    return Result(run)


def runs() -> list[Overview]:
    """Oldest first."""
    return list(map(_overview, run_ids()))


def _overview(run: str) -> Overview:
    try:
        return Review(open_run(run)).overview()
    except (BadInput, RunStopped):  # It must not hide the others. Opening it by name says what is wrong.
        return Overview(run, "", "", "unreadable", 0.0)
