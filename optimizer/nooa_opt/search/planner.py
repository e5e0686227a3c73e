"""Chooses what the next proposal starts from: its parent, the failures to mend, and a mate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from random import Random

from nooa_opt.records import Candidate, Rejection, Rollout
from nooa_opt.search.causes import Cause, find_causes
from nooa_opt.search.population import Population
from nooa_opt.search.trials import Trials
from nooa_tasks import Task

SHOWN = 3  # failures given to an operator, at most
KEPT_UNSEEN = 4  # a cause shows one in this many of its failures, as only the others can prove a mend
SURVEY = 4  # tasks run at a time in search of more failures
PROMISING = 2.0  # below this, looking for more failures pays better than trying the best cause again
EXPLORE = 0.15  # the share of proposals that start from a specialist, when there is one
SPECIALIST_WINS = 3
LOOKS = 3
FLAWLESS = 200  # a champion with no failure to show after this many tasks has nothing to mend
BUSY = 8  # a cause that another lane is working on counts as tried this often


@dataclass(frozen=True)
class Plan:
    parent: Candidate
    failures: list[Rollout]  # for the operator
    aim: list[str]  # their tasks, and then the others of the same cause
    mate: Candidate | None = None
    broken: Candidate | Rejection | None = None

    def was_shown_to(self, child: Candidate | Rejection) -> bool:
        """Whether its operator went after these failures. Others change the agent more broadly."""
        return bool(self.failures) and all(failure.task in child.shown for failure in self.failures)


def _every_third(tasks: Sequence[Task]) -> list[str]:
    """Counted within each kind of task, as the kinds may take turns with a period of three."""
    counts: dict[str, int] = {}
    chosen = []
    for task in tasks:
        kind = task.kind or repr(task.expected)
        counts[kind] = counts.get(kind, len(counts)) + 1
        if counts[kind] % 3 == 0:
            chosen.append(task.id)
    return chosen


class Planner:
    def __init__(self, tasks: Sequence[Task], population: Population, trials: Trials, random: Random) -> None:
        self._population, self._trials, self._random = population, trials, random
        self._tasks = [task.id for task in tasks]
        # No operator sees these, so that all candidates can be compared on them.
        self.panel = _every_third(tasks)
        self.showable = frozenset(self._tasks) - frozenset(self.panel)
        self._tries: dict[str, float] = defaultdict(float)

    def _specialist(self) -> Candidate | None:
        """A candidate off the champion's line that solves several tasks which the champion fails."""
        population = self._population
        line, record = set(population.line(population.champion_id)), population.record(population.champion_id)
        failed = {task for task, rollout in record.items() if rollout.score < 1}
        wins = {
            name: sum(r.task in failed and r.score > record[r.task].score for r in population.evidence(name))
            for name in list(population.decisions)[-30:]
            if name not in line
        }
        able = [name for name, count in wins.items() if count >= SPECIALIST_WINS]
        return population.candidates[self._random.choices(able, [wins[x] for x in able])[0]] if able else None

    async def plan(self) -> Plan:
        parent, mate = self._population.champion, self._specialist()
        if mate and self._random.random() < EXPLORE:
            parent, mate = mate, None
        for _ in range(LOOKS):
            cause = self._best_cause(parent)
            if (cause is None or cause.promise < PROMISING) and await self._survey(parent, SURVEY):
                cause = self._best_cause(parent)
            if cause is None:
                continue
            own = self._population.own(parent.id)
            tasks = self._random.sample(cause.tasks, len(cause.tasks))
            tasks.sort(key=lambda task: (self._tries[task], task not in own))
            count = min(SHOWN, max(1, len(tasks) // KEPT_UNSEEN)) if cause.alike else SHOWN
            shown = [task for task in tasks if task in self.showable][:count]
            # An ancestor's failure may be mended already. A rerun costs far less than a wasted reflection.
            self._count_try(shown, BUSY)
            failures = [rollout for rollout in await self._trials.measure(parent, shown) if rollout.score < 1]
            self._count_try(shown, -BUSY)
            if failures:
                first = [rollout.task for rollout in failures]
                return Plan(parent, failures, first + [task for task in tasks if task not in shown], mate)
        return Plan(parent, [], [], mate)

    @contextmanager
    def trying(self, plan: Plan) -> Iterator[None]:
        """Keeps other lanes off this cause meanwhile, and leaves it counted as tried once."""
        tasks = [failure.task for failure in plan.failures]
        self._count_try(tasks, BUSY)
        yield
        self._count_try(tasks, 1 - BUSY)

    async def look_further(self) -> bool:
        """Look for a failure of a champion that has none to show yet. False when that is over."""
        champion = self._population.champion
        if self._best_cause(champion) or len(self._population.own(champion.id)) >= FLAWLESS:
            return False
        return await self._survey(champion, SURVEY)

    async def widen(self, candidate: Candidate, shown: frozenset[str], count: int) -> None:
        """See that the candidate's record holds this many tasks besides those shown, if the suite has them."""
        record = self._population.record(candidate.id)
        fresh = (task for task in self._tasks if task not in record and task not in shown)
        await self._trials.measure(candidate, list(islice(fresh, max(0, count - len(record.keys() - shown)))))

    def _count_try(self, tasks: Sequence[str], weight: float) -> None:
        for task in tasks:
            self._tries[task] += weight / len(tasks)

    async def _survey(self, candidate: Candidate, count: int) -> bool:
        """Run the candidate on new tasks, or else on those that its line ran longest ago. False if none is left."""
        record = self._population.record(candidate.id)
        tasks = list(islice((task for task in self._tasks if task not in record), count))
        age = {name: rank for rank, name in enumerate(self._population.line(candidate.id))}
        stale = sorted((r for r in record.values() if r.candidate != candidate.id), key=lambda r: age[r.candidate])
        tasks += [rollout.task for rollout in stale[: count - len(tasks)]]
        await self._trials.measure(candidate, tasks)
        return bool(tasks)

    def _best_cause(self, parent: Candidate) -> Cause | None:
        failures = [rollout for rollout in self._population.record(parent.id).values() if rollout.score < 1]
        causes = [x for x in find_causes(failures, self._tries) if not self.showable.isdisjoint(x.tasks)]
        if not causes or len(causes[0].tasks) > 1:
            return causes[0] if causes else None
        # Where feedback shows no common cause, the operator may still find one in several failures.
        loners = [cause.tasks[0] for cause in causes if len(cause.tasks) == 1]
        return Cause(tuple(loners[:SHOWN]), causes[0].promise, alike=False)
