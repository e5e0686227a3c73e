"""Chooses whom to rewrite next: mostly the leader, and in turn the rest of the front, so that it widens too."""

from typing import NamedTuple

import numpy as np

from nooa_opt.records import Candidate, Goal, Rejection
from nooa_opt.search.policy import Policy
from nooa_opt.search.population import Population
from nooa_opt.search.ranking import Ranking


class Parent(NamedTuple):
    candidate: Candidate
    goal: Goal = "score"
    teacher: Candidate | None = None
    recipes_only: bool = False  # it is not worth a reflection


def parents_in_turn(ranking: Ranking, population: Population, policy: Policy) -> list[Parent]:
    """The first to which an operator applies is taken."""
    candidates, leader, top = ranking.table.candidates, ranking.leader, int(ranking.merit.argmax())
    own = population.own(candidates[leader].id).values()
    flawless = all(rollout.score >= ranking.table.full_marks for rollout in own)
    saving = ranking.must_save or (flawless and len(own) >= policy.flawless_for_now)
    main = [Parent(candidates[leader], "cost" if saving else "score")]
    ends = [Parent(candidates[row], teacher=candidates[leader]) for row in _cheap_branch(ranking, population, policy)]
    if ranking.cost[leader] < policy.branch_cost * ranking.cost[top] and not saving:
        ends.append(Parent(candidates[top]))
    every = policy.other_turns[ranking.wanted.goal == "score"]
    in_turn = ends + main if saving or flawless or len(population.proposals) % every == every - 1 else main + ends
    rest = dict.fromkeys(candidates[row] for row in (top, *ranking.front(), 0))
    taken = {parent.candidate.id for parent in in_turn}
    return in_turn + [Parent(x, main[0].goal, recipes_only=True) for x in rest if x.id not in taken]


def _cheap_branch(ranking: Ranking, population: Population, policy: Policy) -> list[int]:
    """The best of those that an edit made much cheaper than the leader, until tries on it stop helping."""
    table, line = ranking.table, ranking.table.edits[ranking.leader]
    cheap = ranking.allowed & (ranking.cost > 0) & (ranking.cost < policy.branch_cost * ranking.cost[ranking.leader])
    rows = [
        row
        for row in map(int, np.flatnonzero(cheap))
        if any(table.candidates[edit].goal == "cost" for edit in table.edits[row] - line)
    ]
    if not rows:
        return []
    best = max(rows, key=lambda row: ranking.value[row])
    parents = [x.parent if isinstance(x, Rejection) else x.parents[0] for x in population.proposals]
    return [best] if parents.count(table.candidates[best].id) < policy.branch_patience else []
