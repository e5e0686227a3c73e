"""All that a run knows: its candidates, their rollouts and what was decided about them."""

from collections import defaultdict
from collections.abc import Sequence

from nooa_opt.records import Candidate, Decision, Rejection, Rollout
from nooa_opt.search.table import Table
from nooa_opt.shipped import Holdings
from nooa_opt.store.journal import Journal
from nooa_tasks import Task


class Population:
    """Mirrors the journal in memory, without the traces. Building it from a journal is what resumes a run."""

    def __init__(self, journal: Journal, tasks: Sequence[Task]) -> None:
        self._journal = journal
        self.held = Holdings(tasks).of
        self.table = Table([task.id for task in tasks])
        self.candidates: dict[str, Candidate] = {}
        self.decisions: dict[str, Decision] = {}  # the latest for each candidate
        self.rejections: list[Rejection] = []
        self.proposals: list[Candidate | Rejection] = []  # in order, after the seed
        self.rollout_count = 0
        self.effort = 0.0  # all that the decisions and rejections account for
        self._own: dict[tuple[str, bool], dict[str, Rollout]] = defaultdict(dict)
        events: list[object] = [*journal.events(Candidate, Decision, Rejection), *journal.rollouts()]
        for event in events:
            self.note(event)

    def add(self, event: Candidate | Decision | Rejection) -> None:
        self._journal.record(event)
        self.note(event)

    def note(self, event: object) -> None:
        """Take in something that the journal already holds."""
        match event:
            case Candidate():
                self.candidates[event.id] = event
                self.proposals += [event] if event.parents else []
                self.table.add_candidate(event, self.held(event.files))
            case Decision():
                self.decisions[event.candidate] = event
                self.effort += event.effort
            case Rejection():
                self.rejections.append(event)
                self.proposals.append(event)
                self.effort += event.effort
            case Rollout():
                self._own[event.candidate, event.test][event.task] = event
                self.rollout_count += 1
                if not event.test:
                    self.table.add_rollout(event)

    def next_id(self) -> str:
        return f"c{len(self.candidates)}"

    def own(self, name: str, test: bool = False) -> dict[str, Rollout]:
        return self._own[name, test]

    def record(self, name: str) -> dict[str, Rollout]:
        """The latest rollout on each task, by this candidate or else its nearest ancestor."""
        record: dict[str, Rollout] = {}
        for row in sorted(self.table.edits[self.table.rows[name]]):
            record |= self.own(self.table.candidates[row].id)
        return record

    def is_broken(self, child: Candidate) -> bool:
        """Whether it crashed on most of its tasks, where its parent did not."""
        own, before = self.own(child.id).values(), self.record(child.parents[0])
        return 2 * sum(r.crashed and not (r.task in before and before[r.task].crashed) for r in own) > len(own)
