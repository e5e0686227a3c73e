"""A candidate's cost, set against what each provider's stand-in bills once its cache is warm."""

import pytest

from nooa import Context
from nooa_opt.api.shapes import Storekeeper
from tests.support.model_server import Raw
from tests.support.standins import Answer, Azure, Claude, Gemini, OpenAI, OpenRouter
from tests.support.standins.shapes import broker_for, brokered, count_for_ten_turns
from tests.support.suites import rollouts, write

pytestmark = pytest.mark.filterwarnings("ignore:.* using the `ReadOnly` qualifier")

HANDBOOK = "Count each bin twice. " * 1000
LISTED = dict.fromkeys([Claude, OpenAI, Azure, Gemini]) | {OpenRouter: "2,10,0.2"}
every_provider = pytest.mark.parametrize(("family", "price"), LISTED.items())


async def route(server, broker, task, handbook=HANDBOOK):
    server.will(Answer({"value": "sales"}))
    with brokered(server, broker, task) as ledger:
        keeper = Storekeeper(llm=server.client(), context={"handbook": Context(handbook, prefix=True)})
        await keeper.route(f"What does {task} cost? " * 40)
    return ledger


@every_provider
async def test_every_task_costs_what_a_warm_cache_bills_while_the_run_pays_the_real_bills(stand_in, family, price):
    server = stand_in(family)
    broker = broker_for(server, price)
    first, second, third = [await route(server, broker, task) for task in "abc"]
    assert first.production_usd == pytest.approx(second.production_usd) == third.production_usd
    assert first.production_usd == pytest.approx(third.paid_usd, rel=0.1)
    assert broker.spent_usd == pytest.approx(first.paid_usd + second.paid_usd + third.paid_usd)
    if family is not Azure:  # which is sent no breakpoint, so never reads one task's cache for another
        assert first.paid_usd > 3 * first.production_usd


@every_provider
async def test_a_tool_loop_pays_for_its_new_turns_and_reads_the_earlier_ones(stand_in, family, price):
    server = stand_in(family)
    broker = broker_for(server, price)
    await count_for_ten_turns(server, HANDBOOK, site="Quito")  # warms the opening, and no turn of the next rollout
    with brokered(server, broker) as ledger:
        await count_for_ten_turns(server, HANDBOOK)
    assert ledger.production_usd == pytest.approx(ledger.paid_usd, rel=0.1)


@pytest.mark.parametrize("family", [Claude, OpenAI, Gemini])
async def test_an_opening_below_the_providers_minimum_costs_full_price(stand_in, family):
    server = stand_in(family)
    broker = broker_for(server, None)
    for task in "ab":
        ledger = await route(server, broker, task, "word " * (family.least_cached // 3))
        assert ledger.production_usd == pytest.approx(ledger.paid_usd)


@pytest.mark.parametrize("family", [Claude, Gemini])
async def test_a_system_prompt_that_differs_by_task_gets_no_discount_once_that_shows(stand_in, family):
    server = stand_in(family)
    broker = broker_for(server, None)
    _, *later = [await route(server, broker, task, task + HANDBOOK) for task in "abc"]
    assert [ledger.production_usd for ledger in later] == pytest.approx([x.paid_usd for x in later], rel=0.02)


async def test_a_replay_costs_the_same_and_another_sample_is_not_another_task(stand_in):
    server = stand_in(Claude)
    broker = broker_for(server, None)
    await route(server, broker, "a", "a" + HANDBOOK)
    paid, replayed = [await route(server, broker, "b", "b" + HANDBOOK) for _ in range(2)]
    assert (replayed.production_usd, replayed.paid_usd) == (paid.production_usd, 0)


async def test_rollouts_cost_the_same_whichever_of_them_the_cache_served(serve):
    hits = iter([0, 1900, 0])

    def model(request):
        usage = {"prompt_tokens": 2000, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": next(hits)}}
        return Raw(200, {"choices": [{"message": {"content": '{"value": "x"}'}}], "usage": usage})

    write(
        "agent.py",
        f'''
        from nooa import Agent, PredictStrategy, strategy
        class Wordy(Agent):
            """{HANDBOOK}"""
            @strategy(PredictStrategy())
            async def solve(self, text: str) -> str: ...
        ''',
    )
    suite = write("a.csv", "text,expected\na,x\nb,x\nc,x\n")
    done = await rollouts(suite, serve(model), price=("openai/task=1,4,0.1", "openai/reflector=1,4"))
    (cost,) = {rollout.cost_usd for rollout in done}
    assert cost == pytest.approx(220e-6, rel=0.1)
    assert sorted(rollout.billed_usd for rollout in done) == pytest.approx([310e-6, 2020e-6, 2020e-6])
    assert {rollout.tokens for rollout in done} == {2005}
