"""Reads a run's journal for those who review it. Each question reads only the rows that answer it."""

import difflib
import os
import re
import weakref
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from nooa_opt import stats
from nooa_opt.errors import BadInput
from nooa_opt.records import SEED, Candidate, Comparison, Decision, Outcome, Rejection, Rollout, Standing, Trace
from nooa_opt.report import words
from nooa_opt.report.evidence import Evidence, by_task, weigh
from nooa_opt.report.shipped_data import shipped_notices
from nooa_opt.store.runs import Run

GIST_WIDTH = 80
SUPPORTING = ("improved", "cheaper")
FATE_MEANINGS = {
    "kept": "its edit is part of the leading candidate",
    "undecided": "there was too little evidence to keep it or drop it",
    "dropped": "it very likely scores less than its parent, or costs more for no gain",
    "rejected": "it failed a check, and never ran",
    "finding": "the reflector reported a problem, and made no edit",
}
_PRICE = re.compile(r"=([\d.e+-]+),([\d.e+-]+)(?:,[\d.e+-]+)?")  # as --price spells it


@dataclass(frozen=True)
class Step:
    """One proposal and what became of it. One that never became a candidate has no id."""

    id: str | None
    parents: tuple[str, ...]
    operator: str
    reason: str
    fate: Literal["seed", "kept", "dropped", "rejected", "undecided", "finding"]
    why: str

    @property
    def origin(self) -> str:
        return f"{self.operator} on {' and '.join(self.parents)}" if self.parents else ""


@dataclass(frozen=True)
class Overview:
    """A run in one line. Its scores are search figures."""

    run: str
    agent: str
    suite: str
    verdict: str
    spent_usd: float
    best: str | None = None
    seed_score: float | None = None
    best_score: float | None = None


@dataclass(frozen=True)
class Profile(Step):
    """All that is known of one candidate. Its figures leave out the tasks that were `shown` to an operator."""

    id: str
    roles: list[str]
    cost_unit: str
    search: Standing | None
    held_out: Comparison | None
    shown: frozenset[str]
    rollouts: list[Rollout]
    source: str
    files: list[str]  # the seed's other files, or those in which any other candidate differs from the seed
    shipped: list[str]  # a sentence on each file of examples that it adds


class Review:
    def __init__(self, run: Run) -> None:
        self.id, self.journal, self.settings = run.id, run.journal, run.settings
        self.agent = Path(self.settings.agent).absolute()
        self.latest = self.journal.outcome()
        self.finished = bool(self.latest and self.latest.ended)
        self.cost_unit = self.latest.cost_unit if self.latest else "usd"
        self._read: dict[str, list[Rollout]] = {}
        self._gists: dict[str, str] = {}
        self._run = run
        weakref.finalize(self, run.journal.close)

    @property
    def outcome(self) -> Outcome:
        if not self.latest:
            raise BadInput(f"Run {self.id} has not scored its seed yet. Continue it with `nooa-opt evolve --resume`.")
        return self.latest

    @property
    def spent_usd(self) -> float:
        return sum(usd for _, _, _, usd, _ in self.journal.spending()) + self.journal.held_usd()

    @cached_property
    def mark(self) -> tuple[object, ...]:
        """Differs between two readings of a run if it has moved on."""
        return self.latest, len(self.steps), self.journal.spending()

    @property
    def live(self) -> bool:
        return self._run.live

    @property
    def models(self) -> str:
        """Those that the figures were measured with, which need not be the ones that the agent's file names."""
        priced = (self.journal.fact("identity", dict[str, str]) or {}).get("models", "")
        return _PRICE.sub(r" ($\1 in and $\2 out per million tokens)", priced)

    def overview(self) -> Overview:
        verdict = self.outcome.verdict if self.finished else "running" if self.live else "stopped"
        known = Overview(self.id, self.settings.agent, self.settings.suite, verdict, self.spent_usd)
        if not (outcome := self.latest):
            return known
        return replace(known, best=outcome.best.id, seed_score=outcome.seed.score, best_score=outcome.best.score)

    def candidate(self, name: str = "best") -> Candidate:
        """By its id, or as `seed`, `best` or another of the run's picks."""
        roles = by_role(self.latest)
        found = self.journal.candidate(roles.get(name.replace("-", "_"), name))
        if not found:
            missed = self.settings.max_cost and name.replace("-", "_") == "under_max_cost"
            wanted = "within --max-cost" if missed else repr(name)
            raise BadInput(f"Run {self.id} has no candidate {wanted}. Give {', '.join(roles)} or an id from `log`.")
        return found

    @cached_property
    def seed(self) -> Candidate:
        return self.candidate(SEED)

    @property
    def inputs(self) -> list[str | Path]:
        """The user's files that the run read, which no command's output may replace."""
        seed = self.journal.candidate(SEED)
        return [self.agent, self.settings.suite, *(seed.files if seed else ())]

    def file(self, candidate: Candidate, path: str | None) -> str:
        """The text of one of its files. By default, the agent's own."""
        if path is None or Path(path).absolute() == self.agent:
            return candidate.source
        if (name := Path(os.path.relpath(path or ".")).as_posix()) in candidate.files:
            return candidate.files[name]
        near = difflib.get_close_matches(name, candidate.files, 1, 0.3)
        raise BadInput(f"{candidate.id} has no file {path}." + "".join(f" Did you mean {x}?" for x in near))

    @cached_property
    def steps(self) -> list[Step]:
        """Every proposal, oldest first."""
        events: list[Candidate | Decision | Rejection] = self.journal.events(Candidate, Decision, Rejection, brief=True)
        decisions = {event.candidate: event for event in events if isinstance(event, Decision)}
        return [
            _step(event, decisions.get(event.id))
            if isinstance(event, Candidate)
            else Step(None, (event.parent,), event.operator, "", "finding" if event.finding else "rejected", event.why)
            for event in events
            if not isinstance(event, Decision)
        ]

    @cached_property
    def lineage(self) -> dict[str, Step]:
        return {step.id: step for step in self.steps if step.id}

    def steps_between(self, before: str, after: str) -> list[Step]:
        """The rewrites that `after` holds and `before` lacks, oldest first."""
        added = self.ancestry(after) - self.ancestry(before) - {SEED}
        return [step for name, step in self.lineage.items() if name in added]

    def profile(self, candidate: Candidate) -> Profile:
        return Profile(
            **vars(self.lineage[candidate.id]),
            roles=roles(self.latest, candidate.id) if self.latest else [],
            cost_unit=self.cost_unit,
            search=self.standing(candidate),
            held_out=self.held_out(candidate.id),
            shown=candidate.shown,
            rollouts=self.rollouts(candidate.id),
            source=candidate.source,
            files=sorted(candidate.tree.files_since(self.seed.tree) if candidate.id != SEED else candidate.files),
            shipped=[notice.text for notice in shipped_notices(self.seed.tree, candidate.tree)],
        )

    def standing(self, candidate: Candidate) -> Standing | None:
        """Its search figures: the estimate where it is on the front, or else its mean on the tasks that it met."""
        published = (self.latest.seed, self.latest.best, *self.latest.front) if self.latest else ()
        if found := next((one for one in published if one.id == candidate.id), None):
            return found
        rollouts = list(by_task(self._searched(candidate, candidate.shown)).values())
        return stats.standing(candidate.id, rollouts) if rollouts else None

    def held_out(self, candidate: str) -> Comparison | None:
        return held_out(self.latest, candidate) if self.latest else None

    def evidence(self, before: Candidate, after: Candidate) -> list[Evidence]:
        """The held-out evidence, if there is any, and then the search's."""
        tested = weigh(self._tested(before), self._tested(after), "held-out", self.cost_unit)
        if tested and before.id == SEED and (test := self.held_out(after.id)):
            # The verdict's own figures, so that no two views disagree.
            tested = replace(tested, before=test.seed, after=test.pick, gain=test.gain, interval=test.interval)
            tested = replace(tested, cost_ratio=test.cost_ratio, cost_interval=test.cost_interval, rows=test.rows)
        shown = before.shown | after.shown
        searched = weigh(self._searched(before, shown), self._searched(after, shown), "search", self.cost_unit)
        return [found for found in (tested, searched) if found]

    def rollouts(self, candidate: str) -> list[Rollout]:
        if candidate not in self._read:
            self._read[candidate] = self.journal.rollouts(candidate)
        return self._read[candidate]

    def gist(self, candidate: str, task: str) -> str:
        """The start of a task's inputs, which says more than its id."""
        if task not in self._gists:
            rollout = next(one for one in self.rollouts(candidate) if one.task == task)
            inputs = self.journal.trace(rollout).inputs.values()
            self._gists[task] = words.one_line(" | ".join(str(value)[:500] for value in inputs), GIST_WIDTH)
        return self._gists[task]

    def traces(self, candidate: str, task: str) -> list[tuple[Rollout, Trace]]:
        """One for each time that the candidate tried the task."""
        rollouts = self.rollouts(candidate)
        if found := [(one, self.journal.trace(one)) for one in rollouts if one.task == task]:
            return found
        near = difflib.get_close_matches(task, {one.task for one in rollouts}, 1)
        hint = f"Did you mean {near[0]!r}?" if near else f"`nooa-opt show {candidate}` lists its tasks."
        raise BadInput(f"{candidate} was not run on a task {task!r}. {hint}")

    def ancestry(self, name: str) -> set[str]:
        found = {name}
        for other, step in reversed(self.lineage.items()):  # a child always comes after its parents
            if other in found:
                found.update(step.parents)
        return found

    def _tested(self, candidate: Candidate) -> list[Rollout]:
        return [one for one in self.rollouts(candidate.id) if one.test]

    def _searched(self, candidate: Candidate, shown: frozenset[str]) -> list[Rollout]:
        return [one for one in self.rollouts(candidate.id) if not one.test and one.task not in shown]


def picks(outcome: Outcome) -> dict[str, str]:
    return {"best": outcome.best.id} | outcome.picks


def by_role(outcome: Outcome | None) -> dict[str, str]:
    """The id behind each name that a user may give. Until there is an outcome, the seed is the best."""
    return {"seed": SEED} | (picks(outcome) if outcome else {"best": SEED})


def roles(outcome: Outcome, candidate: str) -> list[str]:
    return [role for role, name in by_role(outcome).items() if name == candidate]


def held_out(outcome: Outcome, candidate: str) -> Comparison | None:
    return next((test for test in outcome.tests if test.pick.id == candidate), None)


def supported(outcome: Outcome, candidate: str) -> bool:
    test = held_out(outcome, candidate)
    return bool(test and test.verdict in SUPPORTING)


def part_of(rollout: Rollout, shown: frozenset[str]) -> str:
    return "held-out" if rollout.test else "shown" if rollout.task in shown else "search"


def verdict_sentence(outcome: Outcome) -> str:
    return outcome.summary if outcome.ended else "The run is unfinished: no candidate has had its held-out test yet."


def _step(candidate: Candidate, decision: Decision | None) -> Step:
    step = Step(candidate.id, candidate.parents, candidate.operator, candidate.reason, "undecided", why="")
    if candidate.id == SEED:
        return replace(step, fate="seed")
    return replace(step, fate=decision.fate, why=decision.why) if decision else step
