"""Decides whether a child beats its rival, paying only for as much evidence as the decision needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from nooa_opt import stats
from nooa_opt.records import Candidate, Rollout
from nooa_opt.search import belief
from nooa_opt.search.belief import Kind, Stratum
from nooa_opt.search.population import Population
from nooa_opt.search.trials import Trials, all_of

Pair = tuple[Rollout, Rollout]  # the child's and its rival's, on one task

ROUND = 4  # tasks between two looks at the estimate
SCREEN = 3  # a child must mend one of this many failures that it aimed at
REPEATS = 2  # or of this many, if it fails them exactly as before
FEWEST = 0.375  # no child wins on less than this share of the longest race
SURE = 1 / 64  # a race ends at this many standard errors from zero, for each task that it could afford
CHEAPER = 0.85  # a cost ratio below this is a saving worth having
TOLERANCE = 0.02  # the estimated loss that still counts as no worse
# How many tasks it takes to outweigh the belief that an edit leaves alone what it did not aim at.
CONFIDENCE_IF_AIMED = 24.0
CONFIDENCE_IF_BROAD = 6.0
# With no known failure of the same cause, a mend can show only among the others: hope for this much there.
HOPE, CONFIDENCE_IN_HOPE = 0.15, 4.0


@dataclass(frozen=True)
class Result:
    won: bool
    why: str
    gain: float = 0.0
    cost_ratio: float = 1.0
    traded: bool = False


class Racer:
    def __init__(self, population: Population, trials: Trials, random: Random) -> None:
        self._population, self._trials, self._random = population, trials, random
        # Passes lost on a rerun, and how many would be if reruns were independent. It starts as a mild guess.
        self._lost, self._losable = 1.0, 4.0

    async def race(self, child: Candidate, rival: Candidate, aim: Sequence[str], longest: int) -> Result:
        """`aim` holds the failures that the child was written to mend, those shown to its operator first."""
        if aim and child.goal == "score" and (dropped := await self._screen(child, rival, aim)):
            return dropped
        pools = self._pools(child, rival, aim)
        strata = self._strata(rival, pools, aimed=bool(aim))
        pairs: list[Pair] = []
        tasks = [task for task in aim[:SCREEN] if task in pools["aimed"] and child.goal == "score"]
        pools["aimed"] = [task for task in pools["aimed"] if task not in tasks]
        while True:
            for ours, theirs in await self._pair(child, rival, tasks):
                kind: Kind = "passed" if theirs.score == 1 else "aimed" if theirs.task in aim else "failed"
                strata[kind].changes.append(ours.score - theirs.score)
                pairs.append((ours, theirs))
            kinds = belief.most_telling(strata, {k: len(pools[k]) for k in pools}, min(ROUND, longest - len(pairs)))
            if result := self._judge(strata, pairs, longest, last=not kinds):
                self._learn_luck(rival, strata["passed"], result)
                return result
            tasks = [pools[kind].pop() for kind in kinds]

    async def confirm(self, both: Candidate, base: Candidate, parents: Sequence[Candidate]) -> Result:
        """Check that the union of two winners still does what each won with. Their races were the evidence."""
        before = self._population.record(base.id)
        tasks: list[str] = []
        for parent in parents:
            passes = [r for r in self._population.evidence(parent.id) if r.score > 0 and r.task not in both.shown]
            passes.sort(key=lambda r: (before[r.task].score if r.task in before else r.score) - r.score)
            tasks += [rollout.task for rollout in passes[:2] if rollout.task not in tasks]
        rollouts = await self._trials.measure(both, tasks)
        kept = sum(rollout.score > 0 for rollout in rollouts)
        won = 2 * kept >= len(tasks) > 0 and not any(rollout.crashed for rollout in rollouts)
        return Result(won, f"solved {kept} of {len(tasks)} tasks that its parents won with")

    async def match(self, child: Candidate, fixes: Sequence[Rollout]) -> Result:
        """Check that a child does as well as each of these rollouts, stopping at the first that it does not."""
        for fix in fixes:
            (ours,) = await self._trials.measure(child, [fix.task])
            if ours.score < fix.score:
                return Result(False, f"lost a task that {fix.candidate} had fixed")
        return Result(True, f"kept {len(fixes)} of {len(fixes)} fixes that {fixes[0].candidate} had made")

    async def _screen(self, child: Candidate, rival: Candidate, aim: Sequence[str]) -> Result | None:
        """The result for a child that mends none of its first targets and is no cheaper. None lets it race."""
        record = self._population.record(rival.id)
        pairs: list[Pair] = []
        for tasks in (aim[:REPEATS], aim[REPEATS:SCREEN]):
            for ours in await self._trials.measure(child, tasks):
                theirs = record.get(ours.task)
                # An ancestor's failure stands for the rival's, unless the child would take credit for mending it.
                if theirs is None or ours.score > theirs.score:
                    (theirs,) = await self._trials.measure(rival, [ours.task])
                if ours.score > theirs.score:
                    return None
                pairs.append((ours, theirs))
            if all(ours.feedback == theirs.feedback for ours, theirs in pairs):
                break
        if self._cost_ratio(pairs) < CHEAPER:
            return None
        return Result(False, f"mended none of the {len(pairs)} failures that it aimed at")

    def _judge(self, strata: dict[Kind, Stratum], pairs: list[Pair], longest: int, last: bool) -> Result | None:
        if not pairs:
            return Result(False, "no task is left that its lineage has not seen") if last else None
        gain, error = belief.gain(strata)
        ratio, margin = self._cost_ratio(pairs), error * SURE * longest
        fixed = sum(ours.score > theirs.score for ours, theirs in pairs)
        broken = sum(ours.score < theirs.score for ours, theirs in pairs)
        tally = f"fixed {fixed} and broke {broken} of {len(pairs)} tasks"
        if all(ours.crashed for ours, _ in pairs) and (last or len(pairs) >= ROUND):
            return Result(False, f"crashed on all {len(pairs)} tasks", gain, ratio)
        if fixed and gain > 0 and (last or (gain > margin and len(pairs) >= FEWEST * longest)):
            return Result(True, tally, gain, ratio)
        if ratio < CHEAPER:
            if last and (gain > -TOLERANCE or not broken):
                return Result(True, f"{tally}, at {ratio:.0%} of the cost", gain if broken else max(gain, 0.0), ratio)
            traded = Result(False, tally, gain, ratio, traded=any(ours.score for ours, _ in pairs))
            return traded if last or gain < -2 * error - TOLERANCE else None
        hopeless = (gain < -margin or (not fixed and gain < margin)) and len(pairs) >= FEWEST * longest
        hopeless |= gain < -2 * margin - error or (not fixed and len(strata["aimed"].changes) >= SCREEN)
        return Result(False, tally, gain, ratio) if last or hopeless else None

    def _pools(self, child: Candidate, rival: Candidate, aim: Sequence[str]) -> dict[Kind, list[str]]:
        """Unseen tasks by kind. The rival's own come last and are taken first, as they cost half as much."""
        seen = child.shown | rival.shown
        record = [rollout for task, rollout in self._population.record(rival.id).items() if task not in seen]
        self._random.shuffle(record)
        pools: dict[Kind, list[str]] = {"aimed": [], "failed": [], "passed": []}
        for rollout in sorted(record, key=lambda rollout: rollout.candidate == rival.id):
            pools["passed" if rollout.score == 1 else "aimed" if rollout.task in aim else "failed"].append(rollout.task)
        return pools

    def _strata(self, rival: Candidate, pools: dict[Kind, list[str]], aimed: bool) -> dict[Kind, Stratum]:
        record, score = self._population.record(rival.id), self._population.estimate(rival.id)
        failing = [record[task].score for task in pools["aimed"] + pools["failed"]]
        partial = sum(failing) / len(failing) if failing else 0.0
        passed = min(0.98, max(0.0, (score - partial) / (1 - partial)))
        on_target = len(pools["aimed"]) / max(1, len(failing))
        luck = min(1.0, self._lost / self._losable)
        confidence = CONFIDENCE_IF_AIMED if aimed else CONFIDENCE_IF_BROAD
        rebound = luck * (score - partial)
        blind = aimed and not pools["aimed"]
        others = (rebound, confidence) if not blind else (rebound + HOPE, CONFIDENCE_IN_HOPE)
        return {
            "aimed": Stratum((1 - passed) * on_target, rebound, 1.0),
            "failed": Stratum((1 - passed) * (1 - on_target), *others),
            "passed": Stratum(passed, luck * (score - 1), confidence),
        }

    def _learn_luck(self, rival: Candidate, passed: Stratum, result: Result) -> None:
        if result.gain > -0.15:  # a plainly broken child says nothing about luck
            self._lost -= sum(passed.changes)
            self._losable += len(passed.changes) * (1 - self._population.estimate(rival.id))

    def _cost_ratio(self, pairs: list[Pair]) -> float:
        """The child's cost over the rival's. A saving counts only as far as it is certain, and a crash is none."""
        sound = [pair for pair in pairs if not pair[0].crashed]
        ours, theirs = ([self._trials.cost([pair[side]]) for pair in sound] for side in (0, 1))
        ratio, (_, high) = stats.ratio_interval(ours, theirs)
        return ratio if high < 1 else max(ratio, CHEAPER)

    async def _pair(self, child: Candidate, rival: Candidate, tasks: Sequence[str]) -> list[Pair]:
        ours, theirs = await all_of(self._trials.measure(side, tasks) for side in (child, rival))
        return list(zip(ours, theirs, strict=True))
