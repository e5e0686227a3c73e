"""Gets one rewrite from an operator, and turns it into a candidate if it passes the gates."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from random import Random
from typing import Any

from nooa.unifiedllm.transport import Reply
from nooa_opt.operators import Operator, Situation
from nooa_opt.progress import Progress
from nooa_opt.records import Candidate, Proposal, Rejection, Rollout
from nooa_opt.rewrite.gates import Gates
from nooa_opt.rollout.bench import Bench
from nooa_opt.rollout.broker import Broker, CallRefused, Tab
from nooa_opt.search.bandit import pick_operator
from nooa_opt.search.planner import Plan, Planner
from nooa_opt.search.population import Population
from nooa_opt.store.runs import ActiveRun

REPAIR = "repair"


class Proposer:
    def __init__(
        self,
        bench: Bench,
        run: ActiveRun,
        broker: Broker,
        population: Population,
        planner: Planner,
        operators: Sequence[Operator],
        gates: Gates,
        progress: Progress,
    ) -> None:
        self._bench, self._run, self._broker, self._population = bench, run, broker, population
        self._planner, self._operators, self._gates, self._progress = planner, operators, gates, progress
        self._tasks = {task.id: task for task in bench.search_tasks if task.id in planner.showable}
        self._number = len(population.candidates) + len(population.rejections)
        self._random = Random(f"{bench.settings.seed}/{self._number}")
        self.busy: list[tuple[str, str]] = []  # the operator and parent of each proposal that is being tried
        self._aiming: set[str] = set()  # operators that work from the failures they are given
        for candidate in population.candidates.values():
            gates.remember(candidate.source)

    def choose(self, plan: Plan) -> Operator | None:
        """An operator that applies. A broken rewrite can only be repaired."""
        situation = self._situation(plan, Tab("reflector", ""))
        able = {x.name: x for x in self._operators if (x.name == REPAIR) == bool(plan.broken) and x.applies(situation)}
        # Any other operator would only repeat what it is already doing in another lane.
        names = [x for x in able if plan.broken or x in self._aiming or (x, plan.parent.id) not in self.busy]
        busy = [name for name, _ in self.busy]
        return able[pick_operator(names, self._population, busy, self._random)] if names else None

    @contextmanager
    def trying(self, operator: Operator, plan: Plan) -> Iterator[None]:
        self.busy.append((operator.name, plan.parent.id))
        yield
        self.busy.remove((operator.name, plan.parent.id))

    async def propose(self, operator: Operator, plan: Plan) -> tuple[Candidate | Rejection, float]:
        """The operator's child or its rejection, and what proposing took, in the run's cost unit."""
        self._number += 1
        tab = Tab("reflector", f"proposal {self._number}")
        self._progress.doing(f"{operator.name} on {plan.parent.id}")
        try:
            proposal = await operator.propose(self._situation(plan, tab))
        except CallRefused as refusal:
            proposal = Rejection(operator.name, plan.parent.id, f"The reflector's call was refused: {refusal}")
        effort = self._bench.models.cost(tab)
        if plan.broken:
            proposal = replace(proposal, shown=proposal.shown | plan.broken.shown)
        child = self.admit(operator.name, proposal, effort)
        if plan.was_shown_to(child):
            self._aiming.add(operator.name)
        return child, effort

    def admit(self, operator: str, proposal: Proposal | Rejection, effort: float = 0.0) -> Candidate | Rejection:
        population = self._population
        if isinstance(proposal, Proposal):
            parents = [population.candidates[name] for name in proposal.parents]
            why = self._gates.objection(proposal.source, parents[0].source)
            if why is None:
                shown = proposal.shown.union(*(parent.shown for parent in parents))
                name, source = population.next_id(), proposal.source
                child = Candidate(name, source, proposal.parents, operator, proposal.reason, shown, proposal.goal)
                self._gates.remember(source)
                population.add(child)
                self._run.archive.add(child)
                return child
            proposal = Rejection(operator, parents[0].id, why, proposal.source, proposal.shown)
        rejection = replace(proposal, effort=effort)
        population.add(rejection)
        self._progress.rejected(rejection)
        return rejection

    def _situation(self, plan: Plan, tab: Tab) -> Situation:
        async def ask(messages: list[dict[str, Any]]) -> Reply:
            return await self._broker.complete({"model": self._bench.models.reflector, "messages": messages}, tab)

        def showable(rollouts: dict[str, Rollout]) -> dict[str, Rollout]:
            return {task: rollout for task, rollout in rollouts.items() if task in self._tasks}

        population = self._population
        return Situation(
            parent=plan.parent,
            failures=plan.failures,
            record=showable(population.record(plan.parent.id)),
            broken=plan.broken,
            mate=plan.mate,
            tasks=self._tasks,
            candidates=population.candidates,
            decisions=population.decisions,
            rejections=population.rejections,
            rollouts=lambda name: showable(population.own(name)),
            trace=self._run.journal.trace,
            ask=ask,
            entry=self._bench.entry,
            models=self._bench.models,
            settings=self._bench.settings,
            random=self._random,
        )
