"""All that a run knows: its candidates, their rollouts and how their races ended."""

from collections import defaultdict
from statistics import fmean

from nooa_opt.records import SEED, Candidate, Decision, Rejection, Rollout
from nooa_opt.store.journal import Journal

# How many of its own rollouts it takes to outweigh what a candidate inherited.
INHERITED_WEIGHT = 12


class Population:
    """Mirrors the journal in memory, without the traces. Building it from a journal is what resumes a run."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.candidates: dict[str, Candidate] = {}
        self.decisions: dict[str, Decision] = {}
        self.rejections: list[Rejection] = []
        self.champion_id = SEED
        self.rollout_count = 0
        self._own: dict[tuple[str, bool], dict[str, Rollout]] = defaultdict(dict)
        self._line: dict[str, list[str]] = {}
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
                inherited = {name for parent in event.parents for name in self._line[parent] if self.is_kept(name)}
                self._line[event.id] = [*(name for name in self.candidates if name in inherited), event.id]
            case Decision():
                self.decisions[event.candidate] = event
                self.champion_id = event.champion
            case Rejection():
                self.rejections.append(event)
            case Rollout():
                self._own[event.candidate, event.test][event.task] = event
                self.rollout_count += 1

    @property
    def champion(self) -> Candidate:
        return self.candidates[self.champion_id]

    def next_id(self) -> str:
        return f"c{len(self.candidates)}"

    def is_kept(self, name: str) -> bool:
        return name == SEED or (name in self.decisions and self.decisions[name].accepted)

    def line(self, name: str) -> list[str]:
        """A candidate's accepted ancestors, oldest first, and then itself."""
        return self._line[name]

    def own(self, name: str, test: bool = False) -> dict[str, Rollout]:
        return self._own[name, test]

    def record(self, name: str) -> dict[str, Rollout]:
        """The latest rollout on each task, by this candidate or else its nearest ancestor."""
        record: dict[str, Rollout] = {}
        for member in self.line(name):
            record |= self.own(member)
        return record

    def evidence(self, name: str) -> list[Rollout]:
        """A candidate's own rollouts on tasks that no operator saw on the way to it."""
        shown = self.candidates[name].shown
        return [rollout for task, rollout in self.own(name).items() if task not in shown]

    def estimate(self, name: str) -> float:
        """A candidate's likely score. Races oversample failures, so its own mean would be too low.

        Tasks that its ancestors passed and tasks that they failed are weighed apart, each by its share.
        """
        before: dict[str, Rollout] = {}
        for ancestor in self.line(name)[:-1]:
            before |= self.own(ancestor)
        own = {rollout.task: rollout.score for rollout in self.evidence(name)}
        scores = [score for task, score in own.items() if task not in before]
        for passed in (True, False):
            group = [rollout for rollout in before.values() if (rollout.score == 1) == passed]
            if group:
                rerun = [own[rollout.task] for rollout in group if rollout.task in own]
                inherited = fmean(rollout.score for rollout in group)
                mean = (sum(rerun) + INHERITED_WEIGHT * inherited) / (len(rerun) + INHERITED_WEIGHT)
                scores += rerun + [mean] * (len(group) - len(rerun))
        return fmean(scores) if scores else 0.0
