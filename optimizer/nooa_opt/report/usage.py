"""Notices a rewrite that drops a tool or a skill, or leans on one harder, which no score shows."""

from collections import Counter

from nooa_opt.records import Candidate
from nooa_opt.report import words
from nooa_opt.report.review import Review
from nooa_opt.rewrite.changes import Notice

MOST_TASKS = 60  # as each costs two traces to read
MORE_OFTEN, FEWEST_MORE = 1.25, 2  # a random model's calls vary by less


def usage_notices(review: Review, before: Candidate, after: Candidate) -> list[Notice]:
    """From the traces of the tasks that both candidates finished."""
    sides = [{x.task: x for x in review.rollouts(side.id) if not x.crashed} for side in (before, after)]
    tasks = sorted(sides[0].keys() & sides[1].keys())[:MOST_TASKS]
    was, now = (sum((Counter(review.journal.trace(x[task]).tools_used) for task in tasks), Counter()) for x in sides)
    found = []
    for tool in sorted(was | now):
        counts = (
            f"{words.counted(was[tool], 'call')} before and {now[tool]:,} now, on {words.counted(len(tasks), 'task')}"
        )
        if not now[tool]:
            found.append(Notice("usage", tool, f"{after.id} no longer uses {tool}: {counts}."))
        elif now[tool] >= max(MORE_OFTEN * was[tool], was[tool] + FEWEST_MORE) and not _is_new(tool, before, after):
            found.append(Notice("usage", tool, f"{after.id} uses {tool} more often: {counts}."))
    return found


def _is_new(tool: str, before: Candidate, after: Candidate) -> bool:
    """A helper that the rewrite wrote is in its diff already."""
    definition = f"def {tool.rpartition('.')[2]}("
    was, now = (any(definition in text for text in side.tree.values()) for side in (before, after))
    return now and not was
