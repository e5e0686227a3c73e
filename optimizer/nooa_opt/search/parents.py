"""Chooses whom to rewrite next: mostly the leader, and in turn the rest of the front, so that it widens too."""

from collections import Counter
from typing import NamedTuple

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
    branches = _cheap_branches(ranking, population, policy)
    ends = [Parent(candidates[row], teacher=candidates[ranking.teachers[row]]) for row in branches]
    if ranking.cost[leader] < policy.branch_cost * ranking.cost[top] and not saving:
        ends.append(Parent(candidates[top]))
    every = policy.other_turns[ranking.wanted.goal == "score"]
    in_turn = ends + main if saving or flawless or len(population.proposals) % every == every - 1 else main + ends
    rest = dict.fromkeys(candidates[row] for row in (top, *ranking.front(), 0))
    taken = {parent.candidate.id for parent in in_turn}
    return in_turn + [Parent(x, main[0].goal, recipes_only=True) for x in rest if x.id not in taken]


def _cheap_branches(ranking: Ranking, population: Population, policy: Policy) -> list[int]:
    """The best of each, unless tries on it have stopped helping."""
    candidates = ranking.table.candidates
    tries = Counter(x.parent if isinstance(x, Rejection) else x.parents[0] for x in population.proposals)
    best = (max(rows, key=lambda row: ranking.value[row]) for rows in ranking.cheap_branches())
    hopeful = [row for row in best if tries[candidates[row].id] < policy.branch_patience]
    return sorted(hopeful, key=lambda row: -ranking.value[row])
