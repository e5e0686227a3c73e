"""Notices a rewrite that drops a tool or a skill, or leans on one harder, which no score shows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from nooa_opt.messages import said
from nooa_opt.records import Candidate, Trace
from nooa_opt.report import words
from nooa_opt.report.review import Review
from nooa_opt.rewrite.syntax.changes import Notice
from nooa_opt.rewrite.trees.kinds import is_prose, telling_lines

MOST_TASKS = 60  # as each costs two traces to read
MORE_OFTEN, FEWEST_MORE = 1.25, 2  # a random model's calls vary by less
_FRONT_MATTER = re.compile(r"\A\ufeff?(---\n.*?\n---\n)?", re.S)


def usage_notices(review: Review, before: Candidate, after: Candidate) -> Iterator[Notice]:
    """From the traces of the tasks that both candidates finished."""
    sides = [{x.task: x for x in review.rollouts(side.id) if not x.crashed} for side in (before, after)]
    tasks = sorted(sides[0].keys() & sides[1].keys())[:MOST_TASKS]
    old, new = ([review.journal.trace(side[task]) for task in tasks] for side in sides)
    was, now = (sum((Counter(trace.tools_used) for trace in traces), Counter()) for traces in (old, new))
    shared = words.counted(len(tasks), "task")
    for tool in sorted(was | now):
        counts = f"{words.counted(was[tool], 'call')} before and {now[tool]:,} now, on {shared}"
        if not now[tool]:
            yield Notice("usage", tool, f"{after.id} no longer uses {tool}: {counts}.")
        elif now[tool] >= max(MORE_OFTEN * was[tool], was[tool] + FEWEST_MORE) and not _is_new(tool, before, after):
            yield Notice("usage", tool, f"{after.id} uses {tool} more often: {counts}.")
    for path in sorted(_in_prompts(before, old) - _in_prompts(after, new)):
        yield Notice("usage", path, f"{after.id} no longer shows {path} to a model, on {shared}.")


def _is_new(tool: str, before: Candidate, after: Candidate) -> bool:
    """A helper that the rewrite wrote is in its diff already."""
    definition = f"def {tool.rpartition('.')[2]}("
    was, now = (any(definition in text for text in side.tree.values()) for side in (before, after))
    return now and not was


def _in_prompts(candidate: Candidate, traces: Sequence[Trace]) -> set[str]:
    """The prompt files and skills that a model was sent. One that a constructor reads is no call of a tool."""
    messages = (message for trace in traces for exchange in trace.exchanges for message in exchange.messages)
    prompts = "\n".join(map(said, messages))
    sent = telling_lines(prompts) - telling_lines(candidate.source)

    def was_sent(text: str) -> bool:
        body = _FRONT_MATTER.sub("", text.replace("\r\n", "\n")).strip()
        return bool(sent & telling_lines(text) or (body and body in prompts and body not in candidate.source))

    return {path for path, text in candidate.files.items() if is_prose(path) and was_sent(text)}
