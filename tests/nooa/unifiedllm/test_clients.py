import importlib
import json
import textwrap
from pathlib import Path

import pytest

from nooa.unifiedllm import FakeLLMClient, get_llm_client, register_alias
from nooa.util import quickstart
from tests.support.model_server import value

HELLO = [{"role": "user", "content": "hello"}]


async def test_an_alias_stands_for_a_model_and_its_settings(serve):
    server = serve(lambda request: "hi")
    register_alias("house", "openai/small", api_base=server.url, temperature=1, max_tokens=9, api_key="sesame")
    client = get_llm_client("house", temperature=0)
    assert (await client.acall(HELLO)).content == "hi"
    assert server.requests == [{"model": "small", "messages": HELLO, "temperature": 0, "max_tokens": 9}]
    assert "sesame" not in repr(client)


def test_a_bad_name_or_client_type_is_refused():
    with pytest.raises(ValueError, match="None"):
        get_llm_client(None)
    with pytest.raises(ValueError, match="'chat'"):
        get_llm_client("openai/x", client_type="chat")


async def test_the_fake_client_replays_and_then_gives_empty_replies():
    client = FakeLLMClient.with_tool_call("search", {"q": 1}, "Looking.")
    first, second = await client.acall(HELLO, tools=["t"]), await client.acall(HELLO)
    assert (first.finish_reason, first.tool_calls[0].arguments, first.content) == ("tool_calls", '{"q": 1}', "Looking.")
    assert (second.content, client.call_count, client.last_messages, client.last_tools) == ("", 2, HELLO, None)
    assert (await FakeLLMClient.with_reasoning("why", "what").acall(HELLO)).reasoning == "why"
    assert (await FakeLLMClient.with_code_responses(["x = 1"]).acall(HELLO)).content == "x = 1"


def test_quickstart_picks_a_model_by_key_and_runs_main(monkeypatch):
    assert importlib.reload(quickstart).MODEL.startswith("openai/")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert importlib.reload(quickstart).llm.model == "local"
    ran = []

    @quickstart.autorun
    async def main():
        ran.append(True)

    assert ran == [True]


def test_the_optimizer_loads_a_quickstart_without_running_it(serve, nooa_opt):
    source = """\
        from nooa.util.quickstart import *

        class Desk(Agent, llm=llm):
            @strategy(PredictStrategy())
            async def solve(self, question: str) -> str: ...

        @autorun
        async def main():
            print(await Desk().solve("From main."))
        """
    Path("agent.py").write_text(textwrap.dedent(source))
    Path("cases.csv").write_text("question,expected\nWhere?,Lima\n")
    server = serve(lambda request: value("Lima"))
    assert (
        json.loads(nooa_opt("eval", "agent.py", "--suite", "cases.csv", *server.options(), "--json").stdout)["score"]
        == 1
    )
    assert "From main." not in str(server.requests)
