import asyncio
import signal
import threading
from pathlib import Path

import pytest

import nooa_opt
from nooa_opt.api.blocking import wait_for
from tests.support import shop
from tests.support.sample_run import BEST, sample_run


@pytest.fixture
def options(serve):
    shop.write_files(rows=8)
    models = {"model": "openai/task", "api_base": serve(shop.model).url, "price": "openai/task=1,4"}
    return {"suite": Path("cases.csv"), **models}


async def test_the_blocking_calls_and_their_twins_work_under_a_running_loop(options):
    blocking, awaited = nooa_opt.evaluate("agent.py", **options), await nooa_opt.aevaluate("agent.py", **options)
    assert blocking.score == awaited.score == awaited.rollouts().score.mean() == 0.25
    assert blocking.cost_usd == blocking.standing.cost_usd == pytest.approx(blocking.spent_usd / 8)
    first = nooa_opt.evolve("agent.py", max_rollouts=20, operator="examples", **options)
    again = await nooa_opt.aevolve(resume=True)
    assert first.run == again.run == "r1"
    assert len(again.rollouts()) == again.outcome.rollouts > 0


def test_interrupting_a_notebook_cell_cancels_the_work():
    cancelled = []

    async def work():
        try:
            await asyncio.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            cancelled.append(True)
            raise

    async def cell():
        wait_for(work())

    loop = asyncio.new_event_loop()
    with pytest.raises(KeyboardInterrupt):
        loop.run_until_complete(cell())
    loop.close()
    assert cancelled


def test_a_run_comes_as_frames():
    sample_run()
    result = nooa_opt.load()
    assert result.front().set_index("id").score.to_dict() == {"c2": 0.5, "c1": 0.95}
    assert result.candidates().set_index("id").loc["c3", ["score", "fate"]].tolist() == [0, "dropped"]
    assert result.log().fate.value_counts()["rejected"] == 1
    assert result.rollouts("best").query("test").score.mean() == 1
    assert result.spending().usd.sum() == pytest.approx(0.4)
    assert (result.source(), result.trace("seed", "t0").answer) == (BEST, "billing")


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"budgt": 1}, "Did you mean budget"),
        ({"suite": "ark"}, "ark"),
        ({"limit": 0}, "1 or more"),
        ({"split": "x"}, "all"),
    ],
)
def test_all_bad_input_is_one_kind_of_error(options, wrong, message):
    with pytest.raises(nooa_opt.BadInput, match=message):
        nooa_opt.evaluate("agent.py", **options | wrong)
