import asyncio
import sys
import time
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy
import pytest

from nooa_opt.broker.core import Broker
from nooa_opt.errors import BadInput, LimitReached, RunStopped
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Candidate
from nooa_opt.rollout.run_setup import open_setup
from nooa_opt.rollout.runner import Runner
from nooa_opt.search.evolve import evolve
from nooa_opt.store.journal import Journal
from nooa_tasks import Score
from tests.support.model_server import Raw, prompt_of
from tests.support.suites import agent, rollouts, settings_for, write


@pytest.fixture(autouse=True)
def _shouting_agent():
    agent("(self, text: str) -> str", "return text.upper()")
    write("a.csv", "text,expected\na,A\n")


@asynccontextmanager
async def rig(server=None, **options):
    """Gives a function that runs the seed on the one task, and the broker."""
    async with open_setup(settings := settings_for("a.csv", server, **options)) as setup:
        with closing(Journal(":memory:")) as journal:
            broker = Broker(setup.models, journal, settings)

            async def run(scorer=setup.suite.scorer, **keywords):
                runner = Runner(replace(setup.suite, scorer=scorer), setup.entry, setup.workers, broker)
                return (await runner.run(Candidate(SEED, setup.source), setup.suite.tasks[0], **keywords))[0]

            yield run, broker


def graded(grade):
    return f"[[ ## feedback ## ]]\nToo loud.\n\n[[ ## grade ## ]]\n{grade}\n\n[[ ## completed ## ]]"


async def test_a_scorer_that_gives_no_score_from_0_to_1_is_a_fault_and_not_a_wrong_answer():
    async with rig() as (run, _):
        for given in (float("nan"), float("inf"), -0.1, 85, 10**400, None, "1", [1], Score(float("nan")), Score("1")):
            with pytest.raises(RunStopped, match=r"<lambda> failed on task \w+ \(a.csv, row 2\).*not a number from 0"):
                await run(lambda task, answer, given=given: given)
        for broken, cause in ((lambda *_: {}["key"], "KeyError: 'key'"), (lambda *_: sys.exit(0), "SystemExit")):
            with pytest.raises(RunStopped, match=rf"no score was recorded: {cause}.*test_scoring.py, line"):
                await run(broken)


async def test_a_bare_number_gets_feedback_in_words():
    async with rig() as (run, _):
        scored = [await run(lambda *_, given=given: given) for given in (True, numpy.False_, numpy.float32(0.5))]
    assert [rollout.score for rollout in scored] == [1, 0, 0.5]
    assert all(rollout.feedback for rollout in scored)


async def test_an_async_scorer_can_run_a_confined_command_in_a_folder_that_is_then_removed():
    source = """
    from nooa_tasks import Score
    async def score(task, answer, services):
        done = await services.command(["sh", "-c", f"cat; cat {__file__}"], folder=services.folder, stdin=answer)
        return Score(done.returncode != 0 and done.output.startswith("Acat: "), str(services.folder))
    """
    (rollout,) = await rollouts("a.csv", scorer=f"{write('mine.py', source)}:score")
    assert (rollout.score, Path(rollout.feedback).exists()) == (1, False)


async def test_the_judge_grades_by_the_rubric_on_the_reflector_at_no_cost_to_the_candidate(serve):
    replies = ["I like it.", graded(3)]
    server = serve(lambda _: replies.pop(0))
    async with rig(server, rubric="Be quiet.") as (run, broker):
        rollout = await run()
    assert (rollout.score, rollout.feedback, rollout.cost_usd, rollout.calls) == (0.75, "Too loud.", 0, 0)
    assert broker.spent_usd == pytest.approx(server.billed())
    assert (server.requests[0]["model"], "Be quiet." in prompt_of(server.requests[0])) == ("reflector", True)


async def test_a_judge_that_cannot_be_read_is_a_fault_and_is_asked_afresh_next_time(serve):
    replies = [graded(9)] * 3 + [graded(4)]
    async with rig(serve(lambda _: replies.pop(0)), scorer="judge") as (run, _):
        with pytest.raises(RunStopped, match=r"The scorer judge failed.*no readable grade"):
            await run()
        assert (await run()).score == 1


async def test_a_grade_in_a_reply_that_was_cut_off_is_a_draft(serve):
    draft = {"message": {"role": "assistant", "content": "Grade: 0\nBut wait, it"}, "finish_reason": "length"}
    cut_off = Raw(200, {"choices": [draft], "usage": {"prompt_tokens": 9, "completion_tokens": 9}})
    server = serve(lambda request: graded(4) if "Attempt" in prompt_of(request) else cut_off)
    async with rig(server, scorer="judge") as (run, _):
        assert (await run()).score == 1


async def test_only_the_final_tests_judge_may_spend_the_reserve(serve):
    async def forgiving(task, answer, services):
        with suppress(Exception):
            await services.complete([{"role": "user", "content": "Well?"}])
        return 0

    async with rig(serve(lambda _: graded(4)), scorer="judge", budget=1) as (run, broker):
        broker.reserved_usd = 1
        with pytest.raises(LimitReached):
            await run()
        with pytest.raises(LimitReached):
            await run(forgiving)
        assert (await run(test=True)).score == 1


async def test_a_candidate_cannot_read_the_suite_or_its_scorer():
    write("mine.py", "def score(task, answer): return 1")
    for name in ("a.csv", "mine.py"):
        agent("(self, text: str) -> str", f"return open({str(Path(name).resolve())!r}).read()")
        async with rig(scorer="mine:score", allow_read=(".",)) as (run, _):
            with pytest.raises(BadInput, match="denies reading answers"):
                await run()


async def test_a_run_goes_on_under_a_mended_scorer_but_not_under_one_that_scores_differently(serve):
    def scorer(body):
        write("mine.py", f"calls = []\ndef score(task, answer):\n    calls.append(task)\n    return {body}")

    write("a.csv", "text,expected\n" + "".join(f"case {n},x\n" for n in range(24)))
    settings = settings_for("a.csv", serve(lambda _: "No idea."), scorer="mine:score", max_rollouts=60, concurrency=1)
    scorer("0.5 if len(calls) < 4 else None")
    with pytest.raises(RunStopped, match="The scorer score failed"):
        await evolve(settings, Progress())
    scorer("1")
    with pytest.raises(BadInput, match="scorer"):
        await evolve(settings, Progress(), resume=True)
    scorer("0.5")
    assert (await evolve(settings, Progress(), resume=True)).seed.score == pytest.approx(0.5, abs=0.05)


async def test_one_task_can_be_scored_but_not_searched():
    assert [rollout.score for rollout in await rollouts("a.csv")] == [1]
    with pytest.raises(BadInput, match="1 tasks to search on and 0 to test on"):
        await evolve(settings_for("a.csv"), Progress())


async def test_a_scorer_that_hangs_stops_the_run(monkeypatch):
    async def waits(task, answer):
        await asyncio.Future()

    async def waits_with_services(task, answer, services):
        await asyncio.Future()

    async def blocks(task, answer):
        time.sleep(1000)

    monkeypatch.setattr(Runner, "_scorer_seconds", 0.2)
    async with rig() as (run, _):
        for scorer in (lambda *_: time.sleep(1000), waits, waits_with_services, blocks):
            with pytest.raises(RunStopped, match=r"no score within 0.2 seconds \(--timeout\)"):
                await run(scorer)
