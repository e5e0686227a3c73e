import pytest

from tests.support.firefox import FIREFOX, firefox


@pytest.mark.skipif(not FIREFOX, reason="firefox-esr is not installed")
async def test_a_reviewers_main_steps_work_in_firefox(busy_report, tmp_path):
    async with firefox(tmp_path) as tab:
        await tab.do("browsingContext.navigate", url=busy_report.as_uri(), wait="complete")
        for width in (1280, 390):
            await tab.do("browsingContext.setViewport", viewport={"width": width, "height": 900})
            await tab.until("document.querySelector('#front svg').clientWidth === front.clientWidth")
            await tab.click("#front .trace:last-child .point")
            await tab.shows("h1", "c5")
            await tab.shows(".change .reasons", "Name parcels")
            await tab.click("#ship button")
            await tab.shows("#ship button", "Copied")
            await tab.click("[data-against='c4']")
            await tab.shows(".change h2", "Router.greet")
            await tab.click("[data-against='c0']")
            await tab.click("[data-tab='tasks']")
            await tab.click("#task-list a")
            await tab.shows("#sides", "answer of c0")
            await tab.reload()
            await tab.shows("#sides", "answer of c5")
            await tab.do("browsingContext.traverseHistory", delta=-1)
            await tab.until("!document.querySelector('dialog').open")
            await tab.shows("#task-count", "2 of the 60 tasks")
            assert await tab.until("document.documentElement.scrollWidth") <= width
            await tab.click("#candidate > nav a")
            await tab.shows("h1", "c5 has won.")
        assert not tab.faults
