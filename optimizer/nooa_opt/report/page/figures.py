"""The page's charts, as Plotly figures. A point's `customdata` is the candidate that a click on it opens.

Later traces are drawn over earlier ones, and so win a click. No text from a task or a model goes into a figure.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nooa_opt.records import SEED, Decision, Rejection, Standing
from nooa_opt.report import words
from nooa_opt.report.evidence import cost_of
from nooa_opt.report.review import Review
from nooa_opt.report.spending import Spending

Figure = dict[str, Any]

# Told apart with any colour vision, on light and dark alike.
BLUE, ORANGE, GREEN, GREY, FAINT = "#3b82f6", "#e8883a", "#10a37f", "#8b949e", "rgba(139,148,158,0.45)"
ROUGH_BELOW = 10  # tasks
MOST_LABELS = 12
CROWD = 100  # more points than this are drawn small
WIDE_COST_RANGE = 5


def charts(review: Review, standings: Mapping[str, Standing], spent: Spending) -> dict[str, Figure]:
    return {"front": front(review, standings), "progress": progress(review, spent), "lineage": lineage(review)}


def captions(review: Review, standings: Mapping[str, Standing]) -> dict[str, str]:
    """What to say of the candidate under the pointer."""
    figures = {name: f" {words.figures(one, review.cost_unit)}." for name, one in standings.items()}
    return {
        name: words.one_line(f"{name}, {step.fate}:{figures.get(name, '')} {step.reason}", 160)
        for name, step in review.lineage.items()
    }


def front(review: Review, standings: Mapping[str, Standing]) -> Figure:
    outcome, unit = review.outcome, review.cost_unit
    free, fitted = _fitted([cost_of(one, unit) for one in standings.values()], unit)

    def place(one: Standing) -> tuple[float, float]:
        return cost_of(one, unit) or free, one.score

    def points(members: Sequence[Standing], **marker: Any) -> Figure:
        return _points({one.id: place(one) for one in members}, **marker)

    def marked(members: Sequence[Standing], labels: list[str], side: str, **marker: Any) -> Figure:
        bars = {
            "array": [one.interval[1] - one.score for one in members],
            "arrayminus": [one.score - one.interval[0] for one in members],
            "color": marker["color"],
            "thickness": 1,
            "width": 3,
        }
        shape = marker.pop("symbol", "circle")
        marker["symbol"] = [shape + "-open" * (one.tasks < ROUGH_BELOW) for one in members]
        return points(members, **marker) | {"error_y": bars} | _labelled(labels, side)

    members = [one for one in outcome.front if one.id not in (SEED, outcome.best.id)]
    published = {SEED, outcome.best.id, *(one.id for one in members)}
    others = [one for one in standings.values() if one.id not in published]
    size, grey = (4, FAINT) if len(others) > CROWD else (7, GREY)
    stairs = list(map(place, outcome.front))
    data = [
        _line(stairs, color=BLUE, shape="hv", width=1.5),
        points([one for one in others if one.tasks < ROUGH_BELOW], color=grey, size=size - 1, symbol="circle-open"),
        points([one for one in others if one.tasks >= ROUGH_BELOW], color=grey, size=size),
        marked(members, [one.id for one in members], "bottom right", color=BLUE, size=11),
        marked([outcome.seed], ["seed"], "bottom right", color=ORANGE, size=12, symbol="diamond"),
    ]
    if outcome.best.id != SEED:
        data.append(marked([outcome.best], [f"{outcome.best.id} best"], "top left", color=BLUE, size=16, symbol="star"))
    lows = [one.interval[0] if one.id in published else one.score for one in standings.values()]
    layout = {"xaxis": _cost_axis("cost per task", unit) | fitted, "yaxis": _score_axis(min(lows))}
    return {"data": data, "layout": layout}


def progress(review: Review, spent: Spending) -> Figure:
    """A free run shows tokens. The dotted end is what was spent after the last decision, as on the held-out test."""
    events: list[Decision | Rejection] = review.journal.events(Decision, Rejection, brief=True)
    efforts = itertools.accumulate(event.effort for event in events)
    steps = [(SEED, (0.0, review.outcome.seed.score))] + [
        (event.champion, (event.spent_usd if spent.usd else effort, event.score))
        for event, effort in zip(events, efforts, strict=True)
        if isinstance(event, Decision)
    ]
    last = steps[-1][1]
    data = [
        _line([place for _, place in steps], color=BLUE, shape="hv"),
        _line([last, (spent.usd or spent.tokens, last[1])], color=BLUE, dash="dot"),
        _points(dict(reversed(steps)), color=BLUE, size=8),  # each where it first led
    ]
    xaxis = _cost_axis("spent so far", "usd" if spent.usd else "tokens")
    return {"data": data, "layout": {"xaxis": xaxis, "yaxis": _score_axis()}}


def lineage(review: Review) -> Figure:
    outcome, steps = review.outcome, review.lineage
    place: dict[str, tuple[int, int]] = {}
    for order, (name, step) in enumerate(steps.items()):
        place[name] = order, 1 + max((place[parent][1] for parent in step.parents), default=-1)

    def edges(children: Iterable[str], **line: Any) -> Figure:
        ends = ((place[parent], place[name], (None, None)) for name in children for parent in steps[name].parents)
        return _line(list(itertools.chain(*ends)), **line)

    def nodes(fate: str, **marker: Any) -> Figure:
        return _points({name: place[name] for name, step in steps.items() if step.fate == fate}, **marker)

    winners = review.ancestry(outcome.best.id)
    members = {one.id: place[one.id] for one in (*outcome.front, outcome.best) if one.id != SEED}
    thin, small = (0.4, 3) if len(place) > CROWD else (1, 7)
    data = [
        edges((name for name in steps if name not in winners), color=FAINT, width=thin),
        edges((name for name in steps if name in winners), color=BLUE, width=2),
        nodes("dropped", color=GREY, size=small),
        nodes("undecided", color=GREY, size=small, symbol="circle-open"),
        nodes("kept", color=GREEN, size=8),
        _points(members, color=BLUE, size=12) | _labelled(list(members), "top center"),
        nodes("seed", color=ORANGE, size=12, symbol="diamond"),
    ]
    xaxis = {"title": {"text": "order of proposal"}, "showgrid": False} | _whole_ticks(len(place))
    yaxis = {"title": {"text": "generation"}} | _whole_ticks(max(depth for _, depth in place.values()))
    return {"data": data, "layout": {"xaxis": xaxis, "yaxis": yaxis}}


def _points(places: Mapping[str, tuple[float, float]], **marker: Any) -> Figure:
    return _scatter(list(places.values())) | {"mode": "markers", "marker": marker, "customdata": list(places)}


def _line(places: Sequence[tuple[float | None, float | None]], **line: Any) -> Figure:
    return _scatter(places) | {"mode": "lines", "line": line}


def _scatter(places: Sequence[tuple[float | None, float | None]]) -> Figure:
    return {"type": "scatter", "x": [x for x, _ in places], "y": [y for _, y in places], "cliponaxis": False}


def _labelled(labels: list[str], side: str) -> Figure:
    return {"mode": "markers+text", "text": labels, "textposition": side} if len(labels) <= MOST_LABELS else {}


def _fitted(costs: Sequence[float], unit: str) -> tuple[float, Figure]:
    """Where what is free is drawn, and an axis that spans the points. One that starts at 0 would crush them."""
    least, most = min(filter(None, costs), default=0), max(costs)
    if least and 0 in costs:  # A log axis has no 0, so that gets a tick of its own, left of the rest.
        powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
        steps = (step * 10.0**power for power in powers for step in ((1, 2, 5) if most < 30 * least else (1,)))
        ticks = [tick for tick in steps if least / 1.6 < tick < most * 1.6]
        names = [f"${tick:.10f}".rstrip("0").rstrip(".") if unit == "usd" else f"{tick:g}" for tick in ticks]
        return least / 3, {
            "type": "log",
            "tickvals": [least / 3, *ticks],
            "ticktext": ["free", *names],
            "tickprefix": "",
        }
    if 0 < least * WIDE_COST_RANGE < most:
        return 0, {"type": "log", "dtick": "D2" if most < 100 * least else 1}  # D2 has ticks at 1, 2 and 5
    margin = 0.12 * (most - least or most or 1)
    return 0, {"range": [max(least - margin, -margin / 4), most + margin]}


def _cost_axis(title: str, unit: str) -> Figure:
    if unit == "tokens":
        return {"title": {"text": f"{title}, in tokens"}}
    return {"title": {"text": title}, "tickprefix": "$", "tickformat": ".3~r"}


def _score_axis(lowest: float = 0) -> Figure:
    return {
        "title": {"text": "search score"},
        "tickformat": ".0%",
        "range": [min(lowest, 0.8) - 0.04, 1.08 - 0.05 * lowest],
    }


def _whole_ticks(most: int) -> Figure:
    return {"dtick": 1} if most <= 10 else {}
