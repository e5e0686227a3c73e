"""Terminal views of one candidate: its evidence, its results and its traces."""

import itertools
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group, RenderableType, group

from nooa_opt.records import Rollout, Standing, Trace
from nooa_opt.report import transcript, words
from nooa_opt.report.evidence import Evidence
from nooa_opt.report.review import Profile, part_of
from nooa_opt.report.terminal import table, text

LISTED = 10
CHANGED_TASKS = 4
PASSAGE_STYLES = {"call": "bold cyan", "reply": "bold green"}


def evidence_view(evidence: Evidence, gists: Mapping[str, str]) -> Group:
    rows = [["score", evidence.score_change], ["cost", evidence.cost_change]]
    improved = [_listed("improved", evidence.improved, gists)] if evidence.improved else []
    rows += [_listed("fixed", evidence.fixed, gists), *improved, _listed("broken", evidence.broken, gists)]
    caveat = "optimistic, as they were used to pick the winner; " if evidence.basis == "search" else ""
    return Group(text(evidence.heading, "bold").append(f" ({caveat}95% intervals)", "not bold"), table(["", ""], rows))


@group()
def profile_view(profile: Profile, examples: Mapping[str, str]) -> Iterator[RenderableType]:
    """`examples` holds the first rows of each file of examples that it ships."""
    unit, search, test = profile.cost_unit, profile.search, profile.held_out
    more = len(profile.files[LISTED:])
    facts = {
        "made by": profile.origin,
        "reason": profile.reason,
        profile.fate: profile.why,
        "other files": ", ".join(profile.files[:LISTED]) + (f" and {more:,} more" if more else ""),
        "data": " ".join(profile.shipped),
        "search": words.figures(search, unit) if search else "",
        "held-out": f"{words.figures(test.pick, unit)}: {test.verdict}" if test else "",
    }
    yield text(" ".join([profile.id, *(f"[{role}]" for role in profile.roles)]), "bold")
    yield table(["", ""], (fact for fact in facts.items() if fact[1]))
    for path, rows_shown in examples.items():
        yield from ("", text(path, "bold cyan"), text(rows_shown.rstrip()))
    if profile.rollouts:
        rollouts = sorted(profile.rollouts, key=lambda one: one.score)
        rows = ([x.task, part_of(x, profile.shown), f"{x.score:.2f}", words.one_line(x.feedback)] for x in rollouts)
        yield from ("", table(["task", "part", "score", "feedback"], itertools.islice(rows, 3 * LISTED)))
        if len(rollouts) > 3 * LISTED:
            yield f"These are the {3 * LISTED} lowest scores of {len(rollouts):,}. --json gives them all."
    other = " --file PATH prints another." if profile.files else ""
    yield from ("", f"Add --task T to see what happened on a task, or --source to print the agent's file.{other}")


@group()
def evaluation_view(standing: Standing, rollouts: Sequence[Rollout], spent_usd: float) -> Iterator[RenderableType]:
    yield text(words.figures(standing, "usd" if standing.cost_usd else "tokens"), "bold")
    if spent_usd:
        yield f"Spent {words.dollars(spent_usd)} in all."
    failures = sorted((one for one in rollouts if one.score < 1), key=lambda one: (not one.crashed, one.score))
    if failures:
        crashed = sum(one.crashed for one in failures)
        count = f"{words.counted(len(failures), 'task')} scored below 1"
        lowest = f" The {LISTED} lowest:" if len(failures) > LISTED else ""
        yield from ("", count + (f", of which {crashed:,} crashed." if crashed else ".") + lowest)
        rows = ([one.task, f"{one.score:.2f}", words.one_line(one.feedback)] for one in failures[:LISTED])
        yield table(["task", "score", "feedback"], rows)


@group()
def trace_view(rollout: Rollout, trace: Trace) -> Iterator[RenderableType]:
    yield text(transcript.headline(rollout), "bold")
    for passage in transcript.passages(rollout, trace):
        yield text("\n" * (passage.kind == "call") + passage.label, PASSAGE_STYLES.get(passage.kind, "bold"))
        if passage.text:
            yield text(textwrap.indent(words.printable(passage.text), "  "))


def _listed(label: str, tasks: Sequence[str], gists: Mapping[str, str]) -> list[str]:
    lines = [f"{words.one_line(task)}  {gists.get(task, '')}" for task in tasks[:CHANGED_TASKS]]
    if tasks[CHANGED_TASKS:]:
        lines.append(f"and {len(tasks) - CHANGED_TASKS:,} more")
    return [f"{len(tasks):,} {label}", "\n".join(lines)]
