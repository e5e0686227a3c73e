"""A run as one HTML page that needs no network.

Each candidate's panel and traces are compressed on their own and unpacked on a click, so a large run opens quickly.
"""

import base64
import gzip
import json
import secrets
import shlex
from collections import Counter
from functools import cache
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from nooa_opt.records import SEED, Candidate, Rollout
from nooa_opt.report import figures, tables, transcript, words
from nooa_opt.report.difference import LISTED_TASKS, difference, label
from nooa_opt.report.lines import side_by_side
from nooa_opt.report.review import Review, picks, roles, supported, verdict_sentence

TRACE_CHARACTERS = 60_000_000  # in the whole page, before compression
PARSED_CHARACTERS = 2_000_000  # past this much source, lesser candidates are compared by line alone
PASSAGE_CHARACTERS = 20_000


def page(review: Review, refreshing: bool) -> str:
    template = _templates().get_template("page.html")
    shared = {"review": review, "refreshing": refreshing, "nonce": secrets.token_urlsafe()}
    if not review.latest:
        return template.render(shared, sentence="The seed is being scored.")
    standings, packs, traces = {}, {}, _Traces(review)
    room, seed = PARSED_CHARACTERS, review.seed.tree
    for candidate in map(review.candidate, _by_interest(review)):
        room -= len(candidate.source) + sum(map(len, candidate.tree.files_since(seed).values()))
        if standing := review.standing(candidate):
            standings[candidate.id] = standing
        packs[candidate.id] = _packed({"panel": _panel(review, candidate, room > 0), "traces": traces.of(candidate.id)})
    charts = {
        "front": figures.front(review, standings),
        "progress": figures.progress(review),
        "lineage": figures.lineage(review, standings),
        "grid": figures.grid(review),
    }
    return template.render(
        shared,
        outcome=review.outcome,
        sentence=verdict_sentence(review.outcome),
        fates=Counter(step.fate for step in review.steps),
        spending=tables.spending_rows(review),
        data={"best": review.outcome.best.id, "charts": _packed(charts), "candidates": packs},
        untraced=traces.left_out,
        plotly=get_plotlyjs(),
    )


class _Traces:
    """Hands out whole traces while the page has room, and after that only their results."""

    def __init__(self, review: Review) -> None:
        self.review, self.room, self.left_out = review, TRACE_CHARACTERS, 0

    def of(self, candidate: str) -> dict[str, list[transcript.Passage]]:
        by_task: dict[str, list[transcript.Passage]] = {}
        for rollout in self.review.rollouts(candidate):
            heading = transcript.Passage("heading", transcript.headline(rollout), "")
            by_task.setdefault(rollout.task, []).extend([heading, *self._passages(rollout)])
        return by_task

    def _passages(self, rollout: Rollout) -> list[transcript.Passage]:
        if self.room <= 0:
            self.left_out += 1
            command = ["nooa-opt", "show", rollout.candidate, "--run", self.review.id, "--task", rollout.task]
            rest = transcript.Passage("fact", "this page has no room for the trace, so run", shlex.join(command))
            return [transcript.Passage("fact", "feedback", _cut(rollout.feedback)), rest]
        whole = transcript.passages(rollout, self.review.journal.trace(rollout))
        passages = [transcript.Passage(kind, label, _cut(text)) for kind, label, text in whole]
        self.room -= sum(len(passage.label) + len(passage.text) for passage in passages)
        return passages


def _by_interest(review: Review) -> list[str]:
    outcome = review.outcome
    kept = [name for name, step in review.lineage.items() if step.fate == "kept"]
    front = [one.id for one in outcome.front]
    return list(dict.fromkeys([*picks(outcome).values(), SEED, *front, *reversed(kept), *reversed(review.lineage)]))


def _panel(review: Review, candidate: Candidate, by_symbol: bool) -> str:
    """One that a user might ship is compared with the seed, and any other with its parent."""
    outcome = review.outcome
    shippable = candidate.id in {*picks(outcome).values(), *(one.id for one in outcome.front)}
    base = SEED if shippable else next(iter(candidate.parents), SEED)
    by_symbol |= shippable
    shown = None
    if candidate.id != SEED:
        shown = difference(review, review.candidate(base), candidate, by_symbol=by_symbol, in_use=shippable)
    facts = {"profile": review.profile(candidate), "outcome": outcome, "shippable": shippable, "by_symbol": by_symbol}
    strip = sorted(review.rollouts(candidate.id), key=lambda one: (one.test, one.score))
    return _templates().get_template("candidate.html").render(facts, difference=shown, strip=strip)


def _cut(text: str) -> str:
    if (extra := len(text) - PASSAGE_CHARACTERS) > 0:
        text = f"{text[:PASSAGE_CHARACTERS]}\n… {extra:,} more characters, which `nooa-opt show --task` prints"
    return words.printable(text)


def _packed(value: Any) -> str:
    return base64.b64encode(gzip.compress(json.dumps(value, separators=(",", ":")).encode(), 4)).decode()


def _printable(value: Any) -> Any:
    return words.printable(value) if type(value) is str else value  # Markup is our own, and is left alone


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nooa_opt.report"),
        autoescape=True,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"words": words, "roles": roles, "supported": supported}
    environment.globals |= {"label": label, "side_by_side": side_by_side, "listed": LISTED_TASKS}
    return environment
