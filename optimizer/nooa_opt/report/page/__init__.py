"""A run as one HTML page that needs no network.

Each candidate's view and traces are compressed on their own and unpacked when opened, so a large run loads quickly.
"""

import base64
import gzip
import secrets
from collections import Counter
from typing import Any

from plotly.offline import get_plotlyjs
from pydantic_core import to_json

from nooa_opt.collector import collector_paused
from nooa_opt.records import SEED
from nooa_opt.report.page import figures
from nooa_opt.report.page.candidates import CandidateViews, by_interest
from nooa_opt.report.page.rendering import render
from nooa_opt.report.page.scores import ScoreTable
from nooa_opt.report.page.traces import Traces
from nooa_opt.report.review import Review, by_role, verdict_sentence
from nooa_opt.report.spending import spending


@collector_paused()
def page(review: Review, refreshing: bool) -> str:
    shared = {"review": review, "refreshing": refreshing, "nonce": secrets.token_urlsafe()}
    if not review.latest:
        return render("page.html", **shared, sentence="The seed is being scored.")
    standings, packs, spent = {}, {}, spending(review)
    table, views = ScoreTable(review), CandidateViews(review)
    traces = Traces(review, table)
    for candidate in map(review.candidate, by_interest(review)):
        profile = review.profile(candidate)
        if profile.search:
            standings[candidate.id] = profile.search
        packs[candidate.id] = _packed(views.of(candidate, profile) | traces.of(candidate))
    run = table.as_data() | {
        "charts": figures.charts(review, standings, spent),
        "parents": {name: step.parents for name, step in review.lineage.items()},
        "captions": figures.captions(review, standings),
    }
    return render(
        "page.html",
        **shared,
        outcome=review.outcome,
        sentence=verdict_sentence(review.outcome),
        fates=Counter(step.fate for step in review.steps if step.id != SEED),
        step_counts=Counter(review.steps),
        spent=spent,
        table=table,
        rough_below=figures.ROUGH_BELOW,
        untraced=traces.left_out,
        data={"names": by_role(review.outcome), "run": _packed(run), "candidates": packs},
        plotly=get_plotlyjs(),
    )


def _packed(value: Any) -> str:
    return base64.b64encode(gzip.compress(to_json(value), 2)).decode()
