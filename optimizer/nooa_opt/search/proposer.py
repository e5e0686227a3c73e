"""Gets one rewrite from an operator, and turns it into a candidate if it passes the gates."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from nooa.common.chat import Reply, Request
from nooa_opt.broker.core import Broker, CallRefused
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.errors import LimitReached
from nooa_opt.operators import Operator, Situation
from nooa_opt.operators.command import Command
from nooa_opt.operators.recipes import Recipe
from nooa_opt.operators.reflect import Reflect
from nooa_opt.progress import Progress
from nooa_opt.records import STACK, Candidate, Proposal, Rejection, Rollout, Trace
from nooa_opt.rewrite.edits.merge import MergeConflict
from nooa_opt.rewrite.gates.checks import Gates
from nooa_opt.rewrite.trees.merge import merge_trees
from nooa_opt.rollout.run_setup import RunSetup
from nooa_opt.search.bandit import pick_operator
from nooa_opt.search.failures import Failures, failures_to_show, open_tasks
from nooa_opt.search.limits import Outlay
from nooa_opt.search.parents import Parent
from nooa_opt.search.policy import Policy
from nooa_opt.search.population import Population
from nooa_opt.search.scoreboard import Scoreboard
from nooa_opt.search.trials import Trials
from nooa_opt.search.trimming import trimmed
from nooa_opt.store.runs import ActiveRun
from nooa_opt.tree import Tree

REPAIR = "repair"


@dataclass
class Proposer:
    setup: RunSetup
    run: ActiveRun
    broker: Broker
    population: Population
    scoreboard: Scoreboard
    trials: Trials
    operators: Sequence[Operator]
    gates: Gates
    policy: Policy
    progress: Progress

    def __post_init__(self) -> None:
        self._open = open_tasks(self.setup.search_tasks, self.policy)
        self._number = len(self.population.proposals)
        self._random = Random(f"{self.setup.settings.seed}/{self._number}")
        self.failures = Failures(self._open, self.population, self.scoreboard, self.trials, self.policy, self._random)
        self.latest_call = Outlay()  # what the reflector's latest call took
        self._busy: Counter[tuple[str, str]] = Counter()  # operators at work, each with its parent
        self._merged: set[tuple[int, int]] = set()  # pairs of rows that have been stacked, or cannot be
        for candidate in self.population.candidates.values():
            self.gates.remember(candidate.tree)

    def since_progress(self) -> int:
        """How many proposals have come after the leader's latest edit."""
        ranking = self.scoreboard.ranking
        line = {ranking.table.candidates[row].id for row in ranking.table.edits[ranking.leader]}
        made = [x for x in reversed(self.population.proposals) if x.operator != STACK]
        return next((n for n, x in enumerate(made) if isinstance(x, Candidate) and x.id in line), len(made))

    def stack(self) -> bool:
        """Add to the leader the edits of a side line that likely helps. False if none will merge."""
        ranking = self.scoreboard.ranking
        candidates = ranking.table.candidates
        leader, stacked = candidates[ranking.leader], {x.parents[1] for x in candidates if x.operator == STACK}
        for row, base in ranking.side_lines():
            other = candidates[row]
            if (ranking.leader, row) in self._merged or other.id in stacked:
                continue
            self._merged.add((ranking.leader, row))
            try:
                tree = merge_trees(candidates[base].tree, leader.tree, other.tree, blend=True)
            except MergeConflict:
                continue
            if not self.gates.objection(tree, leader.tree):
                reason = f"Add the edits of {other.id} to {leader.id}."
                self.admit(STACK, Proposal(tree.source, reason, (leader.id, other.id)).making(tree, leader.tree))
                return True
        return False

    async def propose(
        self, chosen: Parent, broken: Candidate | Rejection | None = None
    ) -> Candidate | Rejection | None:
        """One operator's child or its rejection. None if no operator applies. A `broken` one can only be repaired."""
        wanted = failures_to_show(self.scoreboard.ranking, self.policy)
        failures = [] if broken else await self._failures_of(chosen, wanted)
        ledger = CallLedger("reflector", f"proposal {self._number + 1}")
        situation = self._situation(chosen, failures, broken, ledger)
        if not (operator := self._choose(situation, chosen.recipes_only)):
            return None
        self._number += 1
        trim = wanted <= self.policy.trim_up_to
        try:
            proposal = await self._rewrite(operator, situation, trim)
        except LimitReached:
            # A prompt that holds two sources may be too dear where reflect's, which is cut down to fit, is not.
            reflect = next((x for x in self.operators if x.name == Reflect.name and x is not operator), None)
            if chosen.recipes_only or not (reflect and reflect.applies(situation)):
                raise
            operator, proposal = reflect, await self._rewrite(reflect, situation, trim)
        if broken:
            proposal = replace(proposal, shown=proposal.shown | broken.shown)
        return self.admit(operator.name, proposal, self.setup.models.cost(ledger))

    async def _rewrite(self, operator: Operator, situation: Situation, trim: bool) -> Proposal | Rejection:
        parent, tasks = situation.parent, [failure.task for failure in situation.failures]
        self.progress.doing(f"{operator.name} on {parent.id}")
        self.failures.times_shown.update(tasks)  # now, so that other proposals under way get other failures
        self._busy[operator.name, parent.id] += 1
        try:
            proposal = await operator.propose(situation)
            if trim and isinstance(proposal, Proposal) and proposal.targets:
                with suppress(LimitReached):
                    proposal = await trimmed(proposal, situation)
        except CallRefused as refusal:
            proposal = Rejection(operator.name, parent.id, f"The reflector's call was refused: {refusal}")
        finally:
            self._busy[operator.name, parent.id] -= 1
            self.failures.times_shown.subtract(tasks)
        seen = proposal.targets if isinstance(proposal, Proposal) else proposal.shown
        self.failures.times_shown.update(seen.intersection(tasks))
        if isinstance(proposal, Rejection) and proposal.finding:
            self.failures.findings.update(seen.intersection(tasks))
        return proposal

    def admit(self, operator: str, proposal: Proposal | Rejection, effort: float = 0.0) -> Candidate | Rejection:
        population = self.population
        if isinstance(proposal, Proposal):
            parents = [population.candidates[name] for name in proposal.parents]
            tree = proposal.over(parents[0].tree)
            why = self.gates.objection(tree, parents[0].tree)
            if why is None:
                held = population.held(tree.files)
                shown = proposal.shown.union(proposal.targets, held, *(parent.shown for parent in parents))
                child = Candidate(population.next_id(), tree.source, proposal.parents, operator, proposal.reason, shown)
                child = replace(
                    child, goal=proposal.goal, targets=proposal.targets - held, effort=effort, files=tree.files
                )
                self.gates.remember(tree)
                population.add(child)
                self.run.archive.add(child)
                return child
            proposal = Rejection(operator, parents[0].id, why, tree.source, proposal.shown, files=proposal.files)
        rejection = replace(proposal, effort=effort)
        population.add(rejection)
        self.progress.rejected(rejection)
        return rejection

    async def _failures_of(self, chosen: Parent, count: int) -> list[Rollout]:
        if chosen.recipes_only:
            return self.failures.in_the_open(chosen.candidate)
        self.progress.doing(f"Looking for failures of {chosen.candidate.id}")
        failures = await self.failures.find(chosen.candidate, count, self.latest_call)
        if chosen.teacher and self.setup.models.reflector:
            held = self.population.held(chosen.teacher.files)
            await self.trials.measure(
                chosen.teacher, [x.task for x in failures[: self.policy.lessons] if x.task not in held]
            )
        return failures

    def _choose(self, situation: Situation, recipes_only: bool) -> Operator | None:
        # An operator that is not led by its failures would only repeat what it is already doing.
        aiming = {REPAIR, *(child.operator for child in self.population.candidates.values() if child.targets)}
        able = {
            x.name: x
            for x in self.operators
            if (x.name == REPAIR) == bool(situation.broken)
            and (isinstance(x, Recipe) or not recipes_only)
            and x.applies(situation)
        }
        idle = {name: x for name, x in able.items() if name in aiming or not self._busy[name, situation.parent.id]}
        preferred = [name for name, x in (able if situation.teacher else idle).items() if _is_preferred(x, situation)]
        able = {name: idle[name] for name in preferred or idle if name in idle}
        ranking = self.scoreboard.ranking
        return able[pick_operator(list(able), self.population.proposals, ranking, self.policy)] if able else None

    def _situation(
        self, chosen: Parent, failures: list[Rollout], broken: Candidate | Rejection | None, ledger: CallLedger
    ) -> Situation:
        parent = chosen.candidate

        def request(messages: list[dict[str, Any]]) -> Request:
            return {"model": self.setup.models.reflector, "messages": messages}

        async def ask(messages: list[dict[str, Any]], **options: Any) -> Reply:
            before, started = ledger.cost_usd, time.monotonic()
            reply = await self.broker.complete(options | request(messages), ledger)
            self.latest_call = Outlay(ledger.cost_usd - before, 0, time.monotonic() - started)
            return reply

        async def try_tree(tree: Tree, tasks: Sequence[str]) -> list[tuple[Rollout, Trace]] | str:
            why = self.gates.objection(tree, parent.tree)
            draft = Candidate("draft", tree.source, files=tree.files)
            fair = self._open.keys() - self.population.held(tree.files)
            return why or await self.trials.try_draft(draft, [task for task in tasks if task in fair])

        def showable(rollouts: dict[str, Rollout]) -> dict[str, Rollout]:
            return {task: rollout for task, rollout in rollouts.items() if task in self._open}

        population, ranking = self.population, self.scoreboard.ranking
        mates = (row for row, _ in ranking.side_lines() if (ranking.leader, row) in self._merged)
        return Situation(
            parent=parent,
            standing=ranking.standing(ranking.table.rows[parent.id]),
            seed_score=ranking.standing(0).score,
            goal=chosen.goal,
            teacher=chosen.teacher,
            failures=failures,
            record=showable(population.record(parent.id)),
            broken=broken,
            mate=next((ranking.table.candidates[row] for row in mates), None),
            stalled=(self.since_progress() + 1) % (self.policy.stalled_after + 1) == 0,
            tasks=self._open,
            candidates=population.candidates,
            decisions=population.decisions,
            rejections=population.rejections,
            rollouts=lambda name: showable(population.own(name)),
            trace=self.run.journal.trace,
            ask=ask,
            try_tree=try_tree,
            scope=lambda: self.gates.scope,
            longest_reply=lambda messages: self.broker.longest_reply(request(messages), ledger),
            spare_usd=lambda: self.trials.limits.allows(Outlay(usd=1))[0],
            spare_rollouts=lambda: self.trials.limits.allows(self.trials.price(parent.id))[0],
            turns=self.policy.reflector_turns,
            entry=self.setup.entry,
            models=self.setup.models,
            settings=self.setup.settings,
            random=self._random,
            has_recipes=self.setup.has_recipes,
        )


def _is_preferred(operator: Operator, situation: Situation) -> bool:
    """A cheap branch has few tries, so they go to what can learn from its teacher. Otherwise the goal decides."""
    if situation.teacher:
        return isinstance(operator, Reflect | Command)
    leans = situation.goal == "cost" or situation.settings.goal == "score"
    return not leans or getattr(operator, "goal", situation.goal) == situation.goal
