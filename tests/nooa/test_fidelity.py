"""What reaches the model is what the author meant, and what comes back is what the model meant."""

import asyncio
import threading
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import pandas as pd
import pytest

from nooa import Agent, Context, EventQuery, GenerationError, PredictStrategy, hidden, spec, strategy, tracing
from nooa.agentdoc import pformat
from nooa.events import Task
from nooa.unifiedllm import FakeLLMClient, ProviderError
from tests.support.model_server import Raw, cell, prompt_of, value


class Reader(Agent):
    @strategy(PredictStrategy())
    async def read(self, data: object) -> str | None:
        """Read it."""
        ...

    @strategy(PredictStrategy())
    async def count(self, word: str) -> int:
        """Count the letters of {word}.

        >>> await self.count("ab")
        2
        """
        ...

    async def tidy(self, items: list[int]) -> None:
        """Sort them in place."""
        ...


async def test_an_example_fills_in_the_docstring_with_its_own_arguments(model):
    llm = model(value(5))
    await Reader(llm).count("hello")
    turns = [message["content"].partition("\n")[0] for message in llm.requests[0]["messages"][1:]]
    assert turns == ["Count the letters of ab.", '{"value": 2}', "Count the letters of hello."]


@pytest.mark.parametrize("wrap", [list, pd.DataFrame])
async def test_predict_sends_every_item_of_a_long_argument(model, wrap):
    llm = model(value("read"))
    await Reader(llm).read(wrap([{"name": f"item {number}"} for number in range(4000)]))
    assert prompt_of(llm.requests[0]).count("'item ") == 4000


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (['"hi"'], "hi"),
        (["null"], None),
        (['{"answer": "hi"}', value("hi")], "hi"),
        (["5"], "5"),
        ([f"Here it is: {value('hi')}"], "hi"),
        (["Hm.\n</think>\nhi"], "hi"),
        ([{"content": [{"type": "text", "text": value("hi")}]}], "hi"),
    ],
)
async def test_only_the_answer_is_taken_from_a_reply_that_strays_from_the_schema(model, replies, expected):
    assert await Reader(model(*replies)).read(1) == expected


async def test_a_promise_to_act_does_not_finish_a_method_that_returns_nothing(model):
    items = [2, 1]
    await Reader(model("I will sort them.", cell("items.sort()"), "Done.")).tidy(items)
    assert items == [1, 2]


async def test_code_in_a_fence_inside_a_tool_call_runs(model):
    items = [2, 1]
    await Reader(model(cell("```python\nitems.sort()\nreturn_result()\n```"))).tidy(items)
    assert items == [1, 2]


async def test_cells_that_wait_side_by_side_share_one_watchdog():
    class Waiter(Agent):
        async def wait(self, barrier: asyncio.Barrier) -> None: ...

    before, barrier = threading.active_count(), asyncio.Barrier(21)
    code = {"code": "await barrier.wait()\nawait barrier.wait()\nreturn_result()"}
    calls = asyncio.gather(
        *(Waiter(FakeLLMClient.with_tool_call("execute_python", code)).wait(barrier) for _ in range(20))
    )
    await barrier.wait()
    assert threading.active_count() <= before + 1
    await barrier.wait()
    await calls


def test_a_hidden_field_of_a_named_tuple_is_not_shown():
    class Login(NamedTuple):
        user: str
        password: Annotated[str, hidden]

    assert pformat(Login("ada", "secret"), expand_all=True) == "Login(user='ada')"


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda llm: Reader(llm, truncation={"capture": None}), "truncation must be of type TruncationConfig"),
        (lambda llm: Reader(llm, event_query="Task"), "event_query must be of type EventQuery"),
        (lambda llm: Reader(llm, context="Be brief."), "context must be of type Mapping"),
        (lambda llm: type("Deep", (Agent,), {}, execution=3), "execution must be of type ExecutionConfig"),
        (lambda llm: strategy(PredictStrategy(), EventQuery.last_n(1)), "context must be of type Mapping"),
        (lambda llm: asyncio.run(Reader(llm).read(1, llm="gpt")), r"get_llm_client\('gpt'\)"),
        (lambda llm: Reader(llm).events.query(type=Task), "such as 'Task'"),
        (lambda llm: Context(expr=lambda: 1), "expr must be of type str"),
        (lambda llm: spec("The price"), "description='The price'"),
        (lambda llm: pformat(1, max_lenght=3), "no option 'max_lenght'"),
    ],
)
def test_a_setting_of_the_wrong_kind_is_named(mistake, named):
    with pytest.raises(TypeError, match=named):
        mistake(FakeLLMClient())


async def test_tool_calls_with_an_object_for_arguments_or_no_name_do_not_crash_the_call(model):
    code = {"name": "execute_python", "arguments": {"code": "items.sort(); return_result()"}}
    items = [2, 1]
    await Reader(model(*({"tool_calls": [{"function": function}]} for function in ({}, code)))).tidy(items)
    assert items == [1, 2]


async def test_a_refusal_is_named_and_is_no_answer(model):
    with pytest.raises(GenerationError, match="content filter"):
        await Reader(model(lambda request: {"content": None, "refusal": "I cannot help."})).read(1)


async def test_an_error_under_status_200_keeps_its_kind_and_loses_the_key(model):
    llm = model(Raw(200, {"error": {"code": 401, "message": "plainwords is unknown"}}), api_key="plainwords")
    with pytest.raises(ProviderError, match=r"\[redacted\] is unknown") as caught:
        await Reader(llm).read(1)
    assert caught.value.kind == "auth"


async def test_a_trace_leaves_out_the_hidden_fields_of_a_value(model, tmp_path):
    @dataclass
    class Card:
        holder: str
        pin: Annotated[str, hidden]

    tracing.enable_tracing(tmp_path / "trace.jsonl")
    try:
        await Reader(model("read")).read([Card("Ada", "open sesame")])
    finally:
        tracing.disable_tracing()
    text = (tmp_path / "trace.jsonl").read_text()
    assert "Ada" in text
    assert "sesame" not in text
