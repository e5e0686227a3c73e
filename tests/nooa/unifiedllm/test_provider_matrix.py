from contextlib import nullcontext

import pytest

from nooa.events import Message
from nooa.unifiedllm import endpoint
from nooa_opt.api.shapes import Storekeeper, returning
from tests.support.standins import FAMILIES, Answer, Code, Malformed
from tests.support.standins.anthropic import Claude
from tests.support.standins.chat import GemmaOnVllm, Groq, Mistral, MistralOnVllm, SchemaIgnorer
from tests.support.standins.gemini import Gemini
from tests.support.standins.ollama import Ollama
from tests.support.standins.openai import Azure, OpenAI
from tests.support.standins.shapes import (
    brokered,
    count_for_ten_turns,
    counting,
    run_every_shape,
)

pytestmark = pytest.mark.filterwarnings("ignore:.* using the `ReadOnly` qualifier")

# What only a server's own complaint can reveal. Each costs one refused request in a process.
LEARNT = {
    OpenAI: ("'temperature'", "'max_tokens'", "/v1/responses"),
    MistralOnVllm: ("length of 9",),
    GemmaOnVllm: ("System role",),
}


@pytest.mark.parametrize("route", [nullcontext, brokered], ids=["alone", "brokered"])
@pytest.mark.parametrize("family", FAMILIES)
async def test_every_shape_of_request_suits_every_provider(stand_in, family, route):
    server = stand_in(family)
    with route(server):
        await run_every_shape(server)
    assert len(set(server.refusals)) == len(server.refusals)
    assert [text for text in server.refusals if not any(words in text for words in LEARNT.get(family, ()))] == []
    assert len(server.accepted) == 24 + (family is SchemaIgnorer)


@pytest.mark.parametrize("family", [Claude, OpenAI, Gemini, GemmaOnVllm])
async def test_most_of_a_ten_turn_call_is_read_from_cache_although_its_state_changes(stand_in, family):
    server = stand_in(family)
    await count_for_ten_turns(server, handbook="Count each bin twice. " * 800)
    assert server.cache_share > 0.85


@pytest.mark.parametrize("family", [Claude, OpenAI])
async def test_predict_reads_its_instructions_from_cache_and_does_not_pay_to_write_its_arguments(stand_in, family):
    class Wordy(Storekeeper):
        __doc__ = "Route each message with care. " * 200

    server = stand_in(family)
    for message in ("Price? " * 100, "Stock? " * 100):
        server.will(Answer({"value": "sales"}))
        await Wordy(llm=server.client()).route(message)
    assert (server.bills[1].read, server.bills[1].written) == (server.bills[0].written, 0)
    assert server.bills[1].read > 1500


def thoughts(request):
    return sum(block["type"] == "thinking" for message in request["messages"] for block in message["content"])


async def test_claude_keeps_its_thinking_until_something_before_it_changes(stand_in):
    server = stand_in(Claude)
    agent = Storekeeper(llm=server.client())
    server.will(*counting(3)[:2], Code("self.events.collapse('2', '4', 'One shelf.')"), *counting(3))
    await agent.count(4)
    assert [thoughts(request) for request in server.requests] == [0, 1, 2, 0, 1, 2]
    assert not server.refusals


async def test_claude_under_another_name_is_asked_again_without_what_it_refuses(stand_in):
    server = stand_in(Claude)
    agent = Storekeeper(llm=server.client())
    agent.llm.model = "anthropic/house-model"
    server.will(*counting(2), Code("return_result(True)"))
    assert [await agent.count(1), await agent.inspect([])] == [12, True]
    assert "bound to a different conversation" in server.refusals[0]


async def test_one_history_suits_one_provider_after_another(stand_in):
    servers = [stand_in(family) for family in (Gemini, Mistral, Ollama, Claude, Azure, Gemini)]
    agent = Storekeeper(llm=servers[0].client())
    for server in servers:
        server.will(*counting(2))
        await agent.count(1, llm=server.client())
    assert (agent.counted, [server.refusals for server in servers]) == (72, [[]] * 6)


@pytest.mark.parametrize("route", [nullcontext, brokered], ids=["alone", "brokered"])
@pytest.mark.parametrize("family", [Groq, Gemini, Ollama, Mistral])
async def test_a_reply_that_its_own_server_cannot_parse_gets_another_turn(stand_in, family, route):
    server = stand_in(family)
    server.will(Malformed(), Code("return_result(1)"), Malformed(), Answer({"value": "sales"}))
    with route(server):
        agent = Storekeeper(llm=server.client())
        assert [await agent.count(1), await agent.route("Price?")] == [1, "sales"]
    assert "malformed" in str(server.accepted[1])


async def test_responses_does_without_sampling_and_asks_only_so_often(stand_in):
    server = stand_in(OpenAI)
    llm = server.client(client_type="responses", temperature=0.5, top_p=0.5)
    llm.model = "openai/house-model"  # so that litellm does not know better
    server.will(Answer({"value": 1}), Answer({"value": 2}))
    assert [await returning(int)("1", llm=llm), await returning(int)("1", llm=llm)] == [1, 2]
    assert len(server.requests) == 4


def test_openais_own_address_is_left_to_litellm():
    hosts = ["api.openai.com", "eu.api.openai.com", "api.openai.com.example"]
    served = [endpoint.serves({"model": "openai/m", "api_base": f"https://{host}/v1"}) for host in hosts]
    assert served == [False, False, True]


async def test_ollama_reads_a_long_request_whole_or_says_that_it_cannot(stand_in):
    server = stand_in(Ollama)
    for window, archived in (({}, False), ({"num_ctx": 2048}, True)):
        agent = Storekeeper(llm=server.client(**window))
        agent.event_manager.add(Message("An old note. " * 3000))
        server.will(Answer({"value": "sales"}))
        assert await agent.route("Price?") == "sales"
        assert ("archived" in str(server.accepted[-1])) == archived
