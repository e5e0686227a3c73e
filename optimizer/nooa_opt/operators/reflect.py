"""Shows the reflector how the agent stands, some failures and a pass, and asks for a diagnosis and a rewrite."""

from collections.abc import Sequence
from itertools import accumulate, islice
from typing import Any

from nooa.prompting.examples import Example
from nooa_opt.operators.base import Situation
from nooa_opt.operators.exemplars import comes_in_kinds
from nooa_opt.operators.reflector import NO_REASON, Ask, consult, single_call
from nooa_opt.operators.traces import compact, images_in, quoted
from nooa_opt.records import Proposal, Rejection, Rollout

LONGEST_TRACE = 5_000  # characters, or half of the room if that is less
MOST_IMAGES = 6
MOST_LABELLED, LABELLED_SHARE = 120, 3  # tasks, in up to a third as much room again
LESSONS = 2
CONTRAST_AFTER = 4  # failures. Beside fewer, a pass would be too much of the bill


class Reflect:
    name, goal = "reflect", "score"

    def __init__(self, ask: Ask = single_call) -> None:
        self._ask = ask

    def applies(self, situation: Situation) -> bool:
        return bool(situation.models.reflector and situation.failures)

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        parent, passes = situation.parent, _passes(situation)[:1]
        traces = {rollout: situation.trace(rollout) for rollout in (*passes, *situation.failures)}

        def evidence(room: int, source: str) -> dict[str, Any]:
            """Fewer traces are better than shredded ones."""
            each, said = min(LONGEST_TRACE, room // 2), set[str]()
            texts = {x: quoted(x, trace, source, each, None if x in passes else said) for x, trace in traces.items()}
            fitting = sum(size <= room for size in accumulate(map(len, texts.values())))
            failures = situation.failures[: max(1, fitting - len(passes))]
            shown = [*failures, *passes] if len(failures) >= CONTRAST_AFTER else failures
            tasks, targets = [x.task for x in shown], frozenset(x.task for x in failures)
            labelled = _labelled(situation, tasks, room // LABELLED_SHARE)
            return {
                "start": Proposal(
                    parent.source, NO_REASON, (parent.id,), frozenset([*tasks, *labelled]), targets=targets
                ),
                "labelled": sorted(labelled.values()),
                "traces": [texts[rollout] for rollout in shown],
                "lessons": _lessons(situation, failures, each),
                "images": [url for rollout in shown for url in images_in(traces[rollout])][:MOST_IMAGES],
                "tasks": tasks,
                "failures": len(failures),
            }

        return await consult(
            situation, self.name, Proposal(parent.source, NO_REASON, (parent.id,)), evidence, self._ask
        )


def _passes(situation: Situation) -> list[Rollout]:
    """The parent's rollouts that beat all of the failures: the best first, and of those, one that was seen before."""
    bar, seen = max(failure.score for failure in situation.failures), situation.parent.shown
    better = [x for x in situation.rollouts(situation.parent.id).values() if x.score > bar]
    return sorted(better, key=lambda rollout: (-rollout.score, rollout.task not in seen))


def _lessons(situation: Situation, failures: Sequence[Rollout], room: int) -> dict[str, str]:
    """The teacher's traces on the first failures where it did better, by task."""
    if not (teacher := situation.teacher):
        return {}
    own = situation.rollouts(teacher.id)
    better = [own[x.task] for x in failures if x.task in own and own[x.task].score > x.score]
    return {x.task: quoted(x, situation.trace(x), teacher.source, room) for x in better[:LESSONS]}


def _labelled(situation: Situation, shown: list[str], room: int) -> dict[str, str]:
    """A line for each of some more tasks, where answers are labels. Only their inputs say what a label means.

    Later edits do without, as the source then holds what was learnt.
    """
    tasks = [task for task in islice(situation.tasks.values(), MOST_LABELLED) if task.plain and task.id not in shown]
    if situation.parent.shown or not comes_in_kinds([Example((), task.inputs, task.expected) for task in tasks]):
        return {}
    lines = {
        x.id: f"{compact(x.expected)}: {' '.join(map(compact, x.inputs.values()))}"
        for x in tasks
        if x.expected is not None
    }
    sizes = accumulate(map(len, lines.values()))
    return {task: line for (task, line), size in zip(lines.items(), sizes, strict=True) if size <= room}
