import pytest

from nooa_opt.rewrite.edits.knob_values import with_value
from nooa_opt.rewrite.syntax.knobs import find_knobs
from tests.support.projects import OneFileGates
from tests.support.suites import method

AGENT = """import os

from nooa import Agent, PredictStrategy, strategy
from nooa.unifiedllm import get_llm_client

llm = {}


class A(Agent, llm=llm):
    @strategy(PredictStrategy())
    async def run(self, text: str) -> str:
        ...
"""
KEY = 'api_key=os.environ["KEY"]'
GATEWAY = f'api_base="http://127.0.0.1:1/v1", {KEY}, temperature=0'
MODELS = ("openai/big", "openai/small", "groq/small")


def swaps(source):
    return [knob for knob in find_knobs(source, MODELS) if knob.setting == "llm"]


@pytest.mark.parametrize(
    ("settings", "model", "kept"),
    [
        (GATEWAY, "openai/small", GATEWAY),
        (GATEWAY, "groq/small", GATEWAY),
        (KEY, "openai/small", KEY),
        (f"{KEY}, top_p=1", "groq/small", "top_p=1"),
    ],
)
def test_a_model_swap_keeps_the_clients_settings(settings, model, kept):
    seed = AGENT.format(f'get_llm_client("openai/big", {settings})')
    child = with_value(seed, *swaps(seed), model)
    assert f'llm=get_llm_client("{model}", {kept}))' in child
    assert OneFileGates(seed, method(), []).objection(child, seed) is None


def test_a_client_that_cannot_be_copied_is_not_swapped():
    assert not swaps(AGENT.format("make_client()"))


@pytest.mark.parametrize("settings", ["temperature=0", GATEWAY.replace(":1/", ":2/")])
def test_a_rewrite_may_not_leave_the_users_endpoint(settings):
    seed = AGENT.format(f'get_llm_client("openai/big", {GATEWAY})')
    child = seed.replace("PredictStrategy())", f'PredictStrategy(), llm=get_llm_client("openai/small", {settings}))')
    assert "must keep the endpoint" in OneFileGates(seed, method(), []).objection(child, seed)
