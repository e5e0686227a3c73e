"""A reviewer's steps through the page, on a desktop and on a phone."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_report
from tests.support.busy_run import BROKEN, DROPPED, EXAMPLES, POLICY, STILL_FAILED, UNSEEN_BY_SEED

PHONE = 390


@pytest.fixture(scope="module", params=[1280, PHONE])
def loaded(request, browser, busy_report):
    page = open_report(browser, busy_report, width=request.param, touch=request.param == PHONE)
    yield page
    page.close()


@pytest.fixture
def page(loaded):
    """At the top of the overview. Loading takes seconds, so the tests share one page."""
    visit(loaded, "#no-such-candidate")
    expect(loaded.locator("#missing")).to_be_visible()
    loaded.click("#missing a")
    expect(loaded.locator("#overview h1")).to_be_focused()
    yield loaded
    assert loaded.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not loaded.faults


def visit(page, address):
    page.goto(page.url.partition("#")[0] + address)


def heading(page):
    return page.locator("h1:visible")


def press_at(page, x, y):
    (page.touchscreen.tap if page.viewport_size["width"] == PHONE else page.mouse.click)(x, y)


def points(page):
    """Where the chart of score against cost draws each candidate."""
    page.locator("#front").scroll_into_view_if_needed()
    return page.evaluate("""() => Object.fromEntries([...document.querySelectorAll("#front .point")].map((point) => {
        const box = point.getBoundingClientRect();
        return [point.__data__.data, [box.x + box.width / 2, box.y + box.height / 2]];
    }))""")


def test_the_best_shows_each_reason_beside_its_symbol_against_the_seed_or_its_parent(page):
    page.click("text=Review c5")
    expect(page.locator(".change h2 code")).to_have_text(["Router.route", EXAMPLES, f"{POLICY}::Refunds"])
    expect(page.locator(".change .reason")).to_contain_text(["Name parcels", "Show neighbours", "State the refund"])
    expect(page.locator("#undone .reason")).to_contain_text(["Greet briefly"])
    expect(page.locator("#change .notice")).to_contain_text(["ships 667 labelled examples from your suite"])
    expect(page.locator(".change", has_text=EXAMPLES).locator(".new")).to_have_count(4)
    assert page.locator(".diff .new").first.bounding_box()["width"] > 340

    page.click("text=Against parent c4")
    expect(page.locator(".change h2 code")).to_have_text(["Router.greet", EXAMPLES])


def test_the_ship_command_is_on_the_first_screen_and_can_be_copied(page):
    page.click("text=Review c5")
    expect(page.locator("#ship button")).to_be_in_viewport()
    page.click("#ship button")
    expect(page.locator("#ship button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "nooa-opt apply c5 --run r1"
    page.select_option("#chooser", "c2")
    expect(page.locator("#ship code")).to_have_text("nooa-opt apply c2 --run r1 --force")


def test_the_point_and_the_label_of_the_best_open_it_and_name_the_one_underneath(page):
    places = points(page)
    assert places["c5"] == pytest.approx(places["c6"], abs=2)
    press_at(page, *places["c5"])
    expect(heading(page)).to_contain_text("c5 best")
    expect(page.locator("#nearby a").first).to_have_text("c6")
    page.go_back()
    label = page.locator("#front text", has_text="c5 best")
    expect(label).to_be_in_viewport()
    box = label.bounding_box()
    press_at(page, box["x"] + box["width"] / 3, box["y"] + box["height"] / 2)
    expect(heading(page)).to_contain_text("c5 best")


def test_every_point_that_is_in_sight_is_its_own_candidate(page):
    places = points(page)
    assert len(places) == 6 + DROPPED
    for name in places.keys() - {"c6", "c15"}:  # which lie under the best and the seed
        page.mouse.move(*places[name])
        assert page.inner_text("#front-caption").startswith(f"{name}, ")


def test_the_points_fill_the_cost_axis_and_a_rough_estimate_is_hollow(page):
    across = [x for x, _ in points(page).values()]
    assert max(across) - min(across) > 0.55 * page.locator("#front").bounding_box()["width"]
    hollow = "points => points.filter(point => point.style.fill === 'none').map(point => point.__data__.data)"
    assert page.locator("#front .point").evaluate_all(hollow) == ["c7"]


def test_a_link_and_a_reload_give_the_same_view(page):
    visit(page, "#c4?against=c3&tasks=all&find=message")
    expect(page.locator("#task-list li")).to_have_count(40)
    page.evaluate("scrollTo(0, 900)")
    page.reload()
    page.wait_for_selector("body[data-ready]")
    expect(heading(page)).to_have_text(re.compile(r"^\s*c4"))
    expect(page.locator("#panel [aria-current]")).to_have_text(["Its tasks", "Against parent c3"])
    assert (page.input_value("#find-task"), page.evaluate("scrollY")) == ("message", 900)


def test_a_link_may_name_a_candidate_as_the_commands_do(page):
    for name, candidate in {"best": "c5", "cheapest": "c1", "seed": "c0"}.items():
        visit(page, f"#{name}")
        expect(page.locator("#chooser")).to_have_value(candidate)


def test_back_and_escape_each_close_a_trace_and_nothing_else(page):
    page.click("text=2 tasks that it still fails")
    for close in (page.go_back, lambda: page.keyboard.press("Escape")):
        page.click("#task-list a")
        expect(page.locator("#trace")).to_be_visible()
        close()
        expect(page.locator("#trace")).to_be_hidden()
        expect(page).to_have_url(re.compile(r"#c5\?tasks=failing$"))
    page.go_back()
    expect(heading(page)).to_have_text("c5 has won.")


def test_an_unknown_candidate_or_task_is_said_to_be_unknown(page):
    for name in ("c99", "constructor"):
        visit(page, f"#{name}")
        expect(heading(page)).to_have_text(f"Run r1 has no candidate “{name}”.")
    visit(page, "#c5?trace=c5&task=nothing")
    expect(page.locator("#trace-title")).to_contain_text("no trace of c5 on “nothing”")
    page.click("#close-trace")
    expect(page).to_have_url(re.compile("#c5$"))


def test_failures_can_be_searched_and_open_beside_the_seeds_trace_with_examples_folded(page):
    page.click("text=2 tasks that it still fails")
    expect(page.locator("#task-list a")).to_contain_text([f"message {BROKEN} ", f"message {STILL_FAILED} "])
    page.locator("#find-task").press_sequentially("Voucher")
    expect(page.locator("#task-list a")).to_contain_text([f"message {STILL_FAILED} "])
    expect(page.locator("#task-list a")).to_have_count(1)
    page.click("#task-list a")
    expect(page.locator("#sides > div")).to_contain_text(["answer of c5", "answer of c0"])
    if page.viewport_size["width"] == PHONE:
        page.click("#sides summary")
    expect(page.locator("#sides .example").first).to_be_hidden()
    page.click("#sides summary:text('3 example turns')")
    expect(page.locator("#sides .example").first).to_be_visible()


def test_an_ancestor_stands_in_for_a_seed_that_did_not_run_the_task(page):
    visit(page, f"#c5?trace=c5&task={UNSEEN_BY_SEED}")
    expect(page.locator("#sides > div")).to_contain_text(["answer of c5", "as the seed did not"])
    expect(page.locator("#sides > div").last).to_contain_text("answer of c1")


def test_findings_and_proposals_that_were_not_kept_are_listed_with_their_reasons(page):
    expect(page.locator("#findings li")).to_have_text(["Two labels contradict each other."])
    page.click("#unkept summary")
    expect(page.locator("#unkept li:visible")).to_have_count(DROPPED + 1)
    page.fill("#find-proposal", "idea c17")
    expect(page.locator("#unkept li:visible")).to_have_text([re.compile(r"dropped c17 Idea 17\s.*evidence on c17")])
    page.fill("#find-proposal", "hard-codes")
    expect(page.locator("#unkept li:visible")).to_contain_text(["rejected 3 times"])
    page.click("#unkept summary")


def test_two_search_scores_on_one_view_each_say_what_they_are(page):
    page.click("text=Review c5")
    expect(page.locator("#panel")).to_contain_text("An estimate for all search tasks")
    expect(page.locator(".evidence", has_text="39 search tasks")).to_contain_text("can differ from the search score")


def test_the_grid_draws_every_cell_and_a_cell_opens_its_trace(page):
    canvas = page.locator("#grid canvas")
    painted = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
        .filter((alpha, index) => index % 4 === 3 && alpha).length"""
    assert f"on {canvas.evaluate(painted):,} rollouts" in page.inner_text("#spent")
    box = canvas.bounding_box()
    cell = box["width"] / 60, box["height"] / 30
    assert box["x"] + box["width"] <= page.viewport_size["width"]
    canvas.click(position={"x": 59.5 * cell[0], "y": 5.5 * cell[1]})
    expect(page.locator("#trace-title")).to_contain_text("Task h")
    expect(page.locator("#sides h3")).to_have_text(["c5: passed", "the seed: failed"])


def test_a_swipe_over_a_chart_scrolls_the_page(page):
    page.locator("#front").scroll_into_view_if_needed()
    box, before = page.locator("#front").bounding_box(), page.evaluate("scrollY")
    x, y = box["x"] + box["width"] / 2, box["y"] + 200
    touch = page.context.new_cdp_session(page)
    for kind, rise in [("touchStart", 0), *(("touchMove", rise) for rise in range(20, 160, 20)), ("touchCancel", None)]:
        places = [] if rise is None else [{"x": x, "y": y - rise}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": places})
    assert page.evaluate("scrollY") > before


def test_the_keyboard_reaches_the_first_broken_task_in_two_stops(page):
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    first = page.locator("#task-list a", has_text=f"message {BROKEN} ")
    expect(first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#trace-title")).to_have_text(f"Task {BROKEN}")
    page.keyboard.press("Escape")
    expect(first).to_be_focused()
