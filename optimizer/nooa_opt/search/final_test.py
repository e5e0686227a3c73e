"""The sealed test. It is opened only once the picks are made, and each further opening asks for more confidence."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from random import Random

from nooa_opt.errors import LimitReached
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Comparison, Outcome
from nooa_opt.rollout.run_setup import RunSetup
from nooa_opt.search.limits import Outlay, together
from nooa_opt.search.policy import Policy
from nooa_opt.search.population import Population
from nooa_opt.search.scoreboard import Scoreboard
from nooa_opt.search.trials import Trials, all_of
from nooa_opt.search.verdict import compare, confirmed_runner_up, limits_missed, summarize
from nooa_opt.store.journal import Journal
from nooa_tasks import Task


def reopen(journal: Journal) -> None:
    """Let a run that has its verdict search on. The look that it has had at the test is remembered."""
    if (picked := journal.fact("picked", Outcome)) and (outcome := journal.outcome()):
        looks = journal.fact("looks", list[Outcome]) or []
        if not looks or looks[-1].picks != picked.picks:
            journal.set_fact("looks", [*looks, replace(outcome, picks=picked.picks)])
        journal.forget_fact("picked")


@dataclass
class FinalTest:
    setup: RunSetup
    journal: Journal
    population: Population
    scoreboard: Scoreboard
    trials: Trials
    policy: Policy
    progress: Progress

    def picked(self) -> Outcome | None:
        """The outcome as it was saved before the test opened, so that a resumed run tests the same picks."""
        return self.journal.fact("picked", Outcome)

    def price(self, picks: Iterable[str]) -> Outlay:
        """What to keep back for testing these. While the seed leads, a rewrite is expected to cost as much."""
        each = together(*map(self.trials.price, [SEED, *(set(picks) - {SEED} or [SEED])]))
        affordable = self.policy.test_share / self.trials.limits.share(each)
        return each.times(int(min(len(self.setup.test_tasks), self.policy.most_test_tasks, affordable)))

    async def give_verdict(self, outcome: Outcome) -> Outcome:
        self.trials.limits.keep_back(Outlay())
        picks = [name for name in dict.fromkeys(outcome.picks.values()) if name != SEED]
        looks = self.journal.fact("looks", list[Outcome]) or []
        tests: Sequence[Comparison] = ()
        if picks and self.setup.test_tasks:
            self.journal.set_fact("picked", outcome)
            same = looks and looks[-1].picks == outcome.picks
            tests = looks[-1].tests if same else await self._test(self._with_room(picks), len(looks))
        outcome = replace(outcome, tests=tuple(tests))
        if runner_up := confirmed_runner_up(outcome):
            outcome = self.scoreboard.with_best(outcome, runner_up)
        if self.setup.test_tasks:
            own = (test.verdict for test in tests if test.pick.id == outcome.best.id)
            outcome = replace(outcome, verdict=next(own, "inconclusive"))
        tried = sum(bool(self.population.own(name)) for name in self.population.candidates) - 1
        summary = summarize(outcome, tried, list(self.population.own(SEED).values()))
        return replace(outcome, summary=" ".join([summary, *limits_missed(outcome, self.setup.settings)]))

    def _with_room(self, picks: list[str]) -> list[str]:
        """The first pick, and each other that leaves enough tasks for a verdict. No test score has a say in this."""
        enough, tested = min(len(self.setup.test_tasks), self.policy.enough_test_tasks), picks[:1]

        def still_to_pay(name: str) -> Outlay:
            return self.trials.price(name).times(max(0, enough - len(self.population.own(name, test=True))))

        for name in picks[1:]:
            if self.trials.limits.allows(together(*map(still_to_pay, [SEED, *tested, name])))[0] >= 1:
                tested.append(name)
        return tested

    async def _test(self, picks: list[str], earlier_looks: int) -> list[Comparison]:
        """All take each task at the same time and in random order, so a provider's bad minute hits them alike."""
        names, tasks = [SEED, *picks], _groups_first(self.setup.test_tasks)[: self.policy.most_test_tasks]
        own = {name: self.population.own(name, test=True) for name in names}
        self.progress.doing(f"Testing {', '.join(picks)} against the seed on held-out tasks")
        waiting, random = tasks[::-1], Random(self.setup.settings.seed)

        async def work() -> None:
            while waiting:
                task, order = waiting.pop(), random.sample(names, len(names))
                await all_of(self.trials.measure(self.population.candidates[x], [task.id], test=True) for x in order)

        with contextlib.suppress(LimitReached):
            await all_of(work() for _ in range(max(1, self.setup.concurrency // len(names))))
        # Past the first gap are only tasks that happened to be cheap or quick, which is no fair sample.
        count = next((n for n, task in enumerate(tasks) if any(task.id not in x for x in own.values())), len(tasks))
        seed, *others = ([own[name][task.id] for task in tasks[:count]] for name in names)
        settings = self.setup.settings
        time_counts = settings.goal == "latency" or settings.max_latency is not None
        rules = self.setup.models.cost, settings.tolerance, earlier_looks, time_counts
        return [compare(tasks[:count], seed, pick, *rules) for pick in others if count]


def _groups_first(tasks: Sequence[Task]) -> list[Task]:
    """Those that must pass, then one task of each group, then a second of each, and so on."""
    seen: dict[str, int] = {}
    ranks = {}
    for task in tasks:
        ranks[task.id] = seen[task.group or task.id] = seen.get(task.group or task.id, 0) + 1
    return sorted(tasks, key=lambda task: (not task.must_pass, ranks[task.id]))
