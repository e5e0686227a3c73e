"""A candidate's results and traces as data for the page."""

import shlex
from typing import Any

from nooa_opt.records import Candidate, Rollout, Trace
from nooa_opt.report import transcript, words
from nooa_opt.report.page.scores import ScoreTable
from nooa_opt.report.review import Review, part_of
from nooa_opt.report.transcript import Passage

TRACE_CHARACTERS = 60_000_000  # in the whole page, before compression
PASSAGE_CHARACTERS = 20_000


class Traces:
    """Hands out whole traces while the page has room, and after that only their results."""

    def __init__(self, review: Review, table: ScoreTable) -> None:
        self._review, self._columns = review, table.columns
        self._room, self.left_out = TRACE_CHARACTERS, 0

    def of(self, candidate: Candidate) -> dict[str, Any]:
        """A result lists its passages by number, so that a prompt which every task shares is stored once."""
        numbers: dict[Passage, int] = {}
        passages: list[tuple[str, str, str]] = []
        results: dict[int, tuple[str, list[int]]] = {}
        rollouts = self._review.rollouts(candidate.id)
        traces = self._review.journal.traces(candidate.id)
        for rollout in rollouts:
            _, listed = results.setdefault(self._columns[rollout.task], (part_of(rollout, candidate.shown), []))
            for passage in self._passages(rollout, next(traces) if self._room > 0 else None):
                listed.append(number := numbers.setdefault(passage, len(numbers)))
                if number == len(passages):
                    passages.append((passage.kind, words.printable(passage.label), text := _cut(passage.text)))
                    self._room -= len(passage.label) + len(text)
        return {"passages": passages, "results": results}

    def _passages(self, rollout: Rollout, trace: Trace | None) -> list[Passage]:
        heading = Passage("heading", transcript.measures(rollout), "")
        if trace:
            return [heading, *transcript.passages(rollout, trace)]
        self.left_out += 1
        command = ["nooa-opt", "show", rollout.candidate, "--run", self._review.id, "--task", rollout.task]
        rest = Passage("fact", "This page has no room for the trace. To print it, run", shlex.join(command))
        return [heading, Passage("fact", "feedback", rollout.feedback), rest]


def _cut(text: str) -> str:
    if (extra := len(text) - PASSAGE_CHARACTERS) > 0:
        text = f"{text[:PASSAGE_CHARACTERS]}\n… {extra:,} more characters, which `nooa-opt show --task` prints"
    return words.printable(text)
