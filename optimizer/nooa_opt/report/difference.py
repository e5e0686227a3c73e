"""A rewrite as a reviewer reads it: what changed, why, to what effect, and what to look at twice."""

from dataclasses import dataclass, replace

from nooa_opt.records import SEED, Candidate
from nooa_opt.report.evidence import Evidence
from nooa_opt.report.measured import as_measured
from nooa_opt.report.review import Review, Step
from nooa_opt.report.shipped_data import abridged, shipped_notices
from nooa_opt.report.usage import usage_notices
from nooa_opt.rewrite.syntax.changes import Change, Notice
from nooa_opt.rewrite.trees.changes import file_changes, tree_notices, whole_change
from nooa_opt.shipped import is_examples

LISTED_TASKS = 40


@dataclass(frozen=True)
class Difference:
    run: str
    file: str
    models: str
    before: str
    after: str
    verdict: str | None  # of the held-out test, which compares only picks with the seed
    steps: list[Step]
    evidence: list[Evidence]
    gists: dict[str, str]  # the start of the inputs of the first tasks that were fixed or broken
    notices: list[Notice]
    changes: list[Change]
    files: list[str]  # all that differ


def difference(
    review: Review, before: Candidate, after: Candidate, *, by_symbol: bool = True, in_use: bool = True
) -> Difference:
    """Without `by_symbol`, nothing is parsed: each file is one change, and the only notices are of shipped data.

    Without `in_use`, there are none on its tools and its model, which take longer to find.
    """
    old, new = before.tree, after.tree
    paths, changed = old.differences(new), []
    for path in paths:
        whole = replace(whole_change(old, new, path), symbol=path or review.agent.name)
        if is_examples(path):
            changed.append(abridged(whole))
        else:
            changed += (file_changes(old, new, path) if by_symbol else []) or [whole]  # as also when symbols only move
    notices = shipped_notices(old, new)
    if by_symbol:
        notices += [notice for notice in tree_notices(old, new) if not is_examples(notice.symbol)]
    if by_symbol and in_use and paths:
        notices += usage_notices(review, before, after)
        notices += [Notice("model", "", note) for note in as_measured(review, after).notes if before.id == SEED]
    test = review.held_out(after.id)
    evidence = review.evidence(before, after)
    listed = [
        task for one in evidence for tasks in (one.fixed, one.improved, one.broken) for task in tasks[:LISTED_TASKS]
    ]
    return Difference(
        review.id,
        review.settings.agent,
        review.models,
        before.id,
        after.id,
        test.verdict if test and test.seed.id == before.id else None,
        review.steps_between(before.id, after.id),
        evidence,
        {task: review.gist(after.id, task) for task in listed},
        notices,
        changed,
        [path or review.settings.agent for path in paths],
    )


def label(change: Change) -> str:
    return ": ".join(filter(None, [change.kind, ", ".join(change.surfaces)]))


def name_of_files(difference: Difference) -> str:
    files = difference.files or [difference.file]
    return files[0] if len(files) == 1 else f"{len(files)} files"
