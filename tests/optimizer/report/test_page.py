import dataclasses
import re
import threading
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest
from playwright.sync_api import expect

import nooa_opt
from nooa_opt.api import results
from nooa_opt.records import Candidate, Rejection
from nooa_opt.report.page import candidates, figures, traces
from nooa_opt.report.spending import spending
from nooa_opt.settings import Settings
from nooa_opt.store.runs import start_run
from tests.support.browser import open_report
from tests.support.busy_run import EXAMPLES, busy_run
from tests.support.command import command
from tests.support.sample_run import BEST, NASTY, SEED, sample_run


def report(browser, **view):
    command("report", "--output", "report.html")
    return open_report(browser, "report.html", **view)


def test_text_stays_text_in_the_dark_on_a_phone(browser):
    sample_run(text=NASTY, best=BEST.replace("Parcels", "<img src=x> Parcels"))
    page = report(browser, scheme="dark", width=390)
    markup = '</script><img src=x onerror="document.title=1">'
    page.click("#unkept summary")
    expect(page.locator("#unkept")).to_contain_text(markup)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.click("text=Review c1")
    expect(page.locator("#change .reasons").first).to_contain_text(markup)
    expect(page.locator("#change .new", has_text="<img src=x> Parcels")).to_be_visible()
    page.click("text=Its tasks")
    page.select_option("#task-kind", "all")
    page.click("#task-list li:has-text('task =1+1') a")
    expect(page.locator("#trace-title")).to_contain_text(markup)
    expect(page.locator("#sides")).to_contain_text(markup)
    assert (page.title(), page.locator("img").count(), page.faults) == ("c1 · agent.py, run r1", 0, [])
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 17, 22)"
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_page_without_room_for_everything_says_where_the_rest_is(browser, monkeypatch):
    monkeypatch.setattr(traces, "TRACE_CHARACTERS", 100)
    monkeypatch.setattr(candidates, "PARSED_CHARACTERS", 0)
    sample_run()
    page = report(browser)
    page.goto(f"{page.url}#c3")
    expect(page.locator("#change")).to_contain_text("nooa-opt diff c1 c3 --run r1")
    expect(page.locator("#change .new")).to_contain_text("Boxes go to shipping")
    page.click("text=Against the seed")
    expect(page.locator("#change")).to_contain_text("nooa-opt diff c0 c3 --run r1")
    page.click("text=Its tasks")
    page.click("#task-list a")
    expect(page.locator("#sides")).to_contain_text("nooa-opt show c3 --run r1 --task t")


@pytest.mark.parametrize("width", [1280, 390])
def test_the_parts_of_a_stopped_run_add_up(browser, width):
    busy_run(stopped=True)
    page = report(browser, width=width)
    *parts, total = (Decimal(text.lstrip("$")) for text in page.locator("#spending .paid").all_inner_texts())
    assert sum(parts) == total == Decimal("1.33")
    assert all(box.bounding_box()["x"] + box.bounding_box()["width"] <= width for box in page.locator(".paid").all())
    assert re.search(r"\$1.33\s+on 1,160 rollouts. That includes up to \$0.15 for calls", page.inner_text("#spent"))
    proposals, *fates = map(int, re.findall(r"\d+", page.inner_text("#proposed")))
    assert (proposals, fates) == (34, [5, 1, 24, 3, 1])
    page.goto(f"{page.url}#c30?tasks=all")
    expect(page.locator("#task-count")).to_contain_text("0 of the 0 tasks")
    assert not page.faults


def test_the_spend_of_a_free_run_is_all_of_its_tokens():
    busy_run(free=True)
    review = nooa_opt.load().review
    chart = figures.progress(review, spending(review))
    assert max(x for trace in chart["data"] for x in trace["x"]) == 4000
    assert "<b>4,000 tokens</b>" in nooa_opt.load().report().read_text()


def test_a_candidate_that_costs_nothing_is_drawn_at_a_tick_of_its_own():
    sample_run()
    review = nooa_opt.load().review
    seed, best = review.outcome.seed, review.outcome.best
    free = replace(seed, id="c9", cost_usd=0, tokens=0)
    chart = figures.front(review, {one.id: one for one in (seed, best, free)})
    axis, places = chart["layout"]["xaxis"], sorted(x for trace in chart["data"] for x in trace["x"])
    assert (axis["type"], axis["ticktext"][0], axis["tickvals"][0]) == ("log", "free", places[0])
    assert 0 < places[0] < places[1] and places[0] < axis["tickvals"][1]


def test_many_candidates_with_examples_do_not_bloat_the_page():
    busy_run()
    before = nooa_opt.load().report().stat().st_size
    with start_run(nooa_opt.load().review.settings, {}, resume=True) as run:
        for n in range(30, 50):
            rows = "".join(f'{{"message": "{hash((n, row))}"}}\n' for row in range(3000))
            run.journal.record(Candidate(f"c{n}", SEED, ("c0",), "retrieve", files={EXAMPLES: rows}))
    assert nooa_opt.load().report().stat().st_size - before < 20 * 3000  # bytes: less than one for each row


def test_watch_keeps_the_page_current_until_the_run_ends(monkeypatch):
    sample_run(ended="")
    monkeypatch.setattr(results, "WATCH_SECONDS", 0.01)
    result = nooa_opt.load()
    path = result.report(refreshing=True)
    watcher = threading.Thread(target=result.watch, daemon=True)
    with start_run(result.review.settings, {}, resume=True) as run:
        watcher.start()
        run.journal.record(Rejection("reflect", "c1", "This is news."))
        while "This is news." not in path.read_text():
            watcher.join(0.05)
        assert "<body data-refreshing>" in path.read_text()
        run.journal.set_fact("outcome", dataclasses.replace(result.outcome, ended="time is up", summary="All done."))
    watcher.join(60)
    assert not watcher.is_alive()
    assert ">All done.</h1>" in path.read_text() and "<body>" in path.read_text()


def test_a_run_with_no_results_yet_has_a_page():
    with start_run(Settings(agent="agent.py", suite="arc"), {}, resume=False):
        command("report", "--output", "report.html")
        assert command("runs", "--json").json["runs"][0]["verdict"] == "running"
    assert "The seed is being scored." in Path("report.html").read_text()
