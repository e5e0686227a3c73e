"""What an investigating reflector may ask for. All of it comes from the situation, so no hidden task is in it."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from nooa_opt.operators.base import Situation
from nooa_opt.operators.reflector import edited, render
from nooa_opt.operators.traces import cut, images_in, quoted
from nooa_opt.records import Rollout
from nooa_opt.rewrite.edits.apply import EditError
from nooa_tasks import Task

TRACE_ROOM = 8_000
FEEDBACK_ROOM = 300
MOST_TASKS = 1000
MOST_TRIED = 8  # tasks for one draft


def results(situation: Situation) -> list[dict[str, Any]]:
    """A row for each rollout, the oldest candidate's first."""
    columns = ("candidate", "task", "score", "crashed", "tokens", "calls")
    rollouts = (rollout for name in situation.candidates for rollout in situation.rollouts(name).values())
    return [
        {name: getattr(x, name) for name in columns} | {"feedback": cut(x.feedback, FEEDBACK_ROOM)} for x in rollouts
    ]


def labelled(tasks: Iterable[Task]) -> list[dict[str, Any]]:
    return [{**task.shown_inputs, "task": task.id, "expected": task.expected} for task in islice(tasks, MOST_TASKS)]


class Material:
    """Answers one reflection's questions. A question that has no answer raises ValueError, worded for the model."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self.read: set[str] = set()  # tasks whose inputs it has seen
        self.last_tried = ""  # the latest edit that ran, as it was written

    async def results(self) -> list[dict[str, Any]]:
        return results(self._situation)

    async def source(self, candidate: str | None) -> str:
        return self._situation.candidates[self._known(candidate)].source

    async def files(self, candidate: str | None) -> dict[str, str]:
        return self._situation.scope().project.visible(self._situation.candidates[self._known(candidate)].tree)

    async def manual(self) -> str:
        return render("manual", self._situation)

    async def trace(self, task: str, candidate: str | None) -> str:
        rollout = self._rollout(task, candidate)
        return quoted(rollout, self._situation.trace(rollout), await self.source(candidate), TRACE_ROOM)

    async def tasks(self, ids: Sequence[str] | None) -> list[dict[str, Any]]:
        known = self._situation.tasks
        if unknown := [task for task in ids or () if task not in known]:
            raise ValueError(f"There is no open task {unknown[0]!r}.")
        rows = labelled(known[task] for task in ids or known)
        self.read.update(row["task"] for row in rows)
        return rows

    async def images(self, task: str, candidate: str | None) -> list[str]:
        return images_in(self._situation.trace(self._rollout(task, candidate)))

    async def try_edit(self, edit: str, tasks: Sequence[str] | None) -> str:
        situation = self._situation
        chosen = list(dict.fromkeys(tasks or [failure.task for failure in situation.failures]))[:MOST_TRIED]
        await self.tasks(chosen)
        try:
            tree, _ = edited(situation, situation.parent.tree, edit)
        except EditError as error:
            return f"The edit cannot be applied: {error}"
        if isinstance(tried := await situation.try_tree(tree, chosen), str):
            return f"The edit is refused: {tried}"
        self.last_tried = edit
        failed = [(rollout, trace) for rollout, trace in tried if rollout.score < 1]
        scores = ", ".join(f"{rollout.task} {rollout.score:.2g}" for rollout, _ in tried)
        traces = (f"Task {x.task}:\n{quoted(x, trace, tree.source, TRACE_ROOM // len(failed))}" for x, trace in failed)
        unrun = ". The others would cost too much." * (len(tried) < len(chosen))
        return "\n\n".join([f"Scores: {scores}{unrun}", *traces])

    def _known(self, candidate: str | None) -> str:
        if candidate and candidate not in self._situation.candidates:
            raise ValueError(f"There is no candidate {candidate!r}.")
        return candidate or self._situation.parent.id

    def _rollout(self, task: str, candidate: str | None) -> Rollout:
        name = self._known(candidate)
        if not (rollout := self._situation.rollouts(name).get(task)):
            raise ValueError(f"{name} has no rollout on an open task {task!r}. `self.results()` lists those there are.")
        self.read.add(task)
        return rollout
