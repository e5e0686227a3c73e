import dataclasses
import threading
from pathlib import Path

import pytest

import nooa_opt
from nooa_opt.api import results
from nooa_opt.records import Rejection
from nooa_opt.report import page as html_page
from nooa_opt.settings import Settings
from nooa_opt.store.runs import start_run
from tests.support.browser import CHROMIUM, chromium, open_report
from tests.support.command import command
from tests.support.sample_run import BEST, NASTY, sample_run


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with chromium() as started:
        yield started


def report(browser, **view):
    command("report", "--output", "report.html")
    return open_report(browser, "report.html", **view)


def click_at(page, chart, x, y):
    """A real click where the chart draws these values. A category's value is its position."""
    page.locator(f"#{chart}").scroll_into_view_if_needed()
    locate = """([id, x, y]) => {
        const chart = document.getElementById(id), box = chart.getBoundingClientRect();
        const { xaxis, yaxis } = chart._fullLayout;
        return [box.left + xaxis._offset + xaxis.c2p(x), box.top + yaxis._offset + yaxis.c2p(y)];
    }"""
    page.mouse.click(*page.evaluate(locate, [chart, x, y]), delay=60)


def test_the_page_works_offline_and_its_points_and_cells_open(browser):
    sample_run()
    page = report(browser)
    assert page.inner_text("h1") == "The verdict on c1 is improved."
    assert "Parcels go to shipping" in page.inner_text("#panel td.new >> nth=1")
    assert "New import: subprocess." in page.inner_text("#panel")
    assert "openai/reflector\t1\t1,000\t$0.100\t25%" in page.inner_text("main")

    click_at(page, "grid", 20, 1)
    page.wait_for_selector("#trace[open]")
    assert page.inner_text("#trace .heading").startswith("c1 on h1: score 1")
    page.keyboard.press("Escape")

    click_at(page, "front", 0.0005, 0.5)
    page.wait_for_selector("#panel h2:has-text('c2')")
    assert "nooa-opt apply c2 --run r1 --force" in page.inner_text("#panel")
    page.click("#panel .strip button")
    assert page.inner_text("#trace[open] .heading").startswith("c2 on t0: score 0")
    assert not page.faults


def test_text_stays_text_in_the_dark_on_a_phone(browser):
    sample_run(text=NASTY, best=BEST.replace("Parcels", "<img src=x> Parcels"))
    page = report(browser, scheme="dark", width=390)
    page.click("#panel .task >> nth=-1")
    page.wait_for_selector("#trace[open]")
    for part in ("#panel", "#trace"):
        assert '</script><img src=x onerror="document.title=1">' in page.inner_text(part)
    assert (page.title(), page.locator("img").count(), page.faults) == ("agent.py, run r1", 0, [])
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 17, 22)"
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_page_without_room_for_everything_says_where_the_rest_is(browser, monkeypatch):
    monkeypatch.setattr(html_page, "TRACE_CHARACTERS", 100)
    monkeypatch.setattr(html_page, "PARSED_CHARACTERS", 0)
    sample_run()
    page = report(browser)
    page.select_option("#chooser", "c3")
    page.wait_for_selector("#panel :text('nooa-opt diff c1 c3 --run r1')")
    assert "Boxes go to shipping" in page.inner_text("#panel td.new")
    page.click("#panel .task")
    assert "nooa-opt show c3 --run r1 --task t2" in page.inner_text("#trace[open]")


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
    assert "<h1>All done.</h1>" in path.read_text() and "<body>" in path.read_text()


def test_a_run_with_no_results_yet_has_a_page():
    with start_run(Settings(agent="agent.py", suite="arc"), {}, resume=False):
        command("report", "--output", "report.html")
        assert command("runs", "--json").json["runs"][0]["verdict"] == "running"
    assert "The seed is being scored." in Path("report.html").read_text()
