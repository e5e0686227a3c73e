import asyncio

import pytest

from nooa import Agent, CodeActStrategy, GenerationError, Image, PredictStrategy, strategy
from nooa.config import CodeActConfig, PredictConfig
from nooa.errors import GenerationAborted, RestrictedCodeError
from nooa.results.replies import cells_in
from nooa.unifiedllm import FakeLLMClient, LLMResponse, ProviderError
from tests.support.model_server import Raw, cell, prompt_of, value
from tests.support.replies import assert_well_formed, last_output, result, tools


def worker(llm, **config):
    class Worker(Agent):
        @strategy(CodeActStrategy(CodeActConfig(**config)))
        async def work(self, numbers: list[int] | None = None) -> int:
            """Work it out."""
            ...

        @strategy(PredictStrategy())
        async def guess(self) -> int:
            """Guess."""
            ...

        async def double(self, n: int) -> int:
            return 2 * n

        def abort(self):
            raise GenerationAborted("enough")

    return Worker(llm=llm)


async def test_temperature_and_token_limits_reach_the_request(model):
    sampling = {"temperature": 0.0, "top_p": 0.5, "max_tokens": 77}

    class A(Agent):
        @strategy(PredictStrategy(PredictConfig(**sampling)))
        async def guess(self) -> int: ...

    llm = model(result(1), value(1), result(1), temperature=0.9)
    await worker(llm, **sampling).work()
    await A(llm=llm).guess()
    await worker(llm).work()
    assert all(sampling.items() <= request.items() for request in llm.requests[:2])
    assert (llm.requests[2]["temperature"], llm.requests[2].get("max_tokens")) == (0.9, None)


@pytest.mark.parametrize(
    "mistake",
    [
        result("not a number"),
        cell("return_result('no')"),
        cell("  "),
        tools(("execute_python", "{not json")),
        tools(("search", {})),
        tools(("return_result", {"result": []}), ("execute_python", {"code": "1"})),
        "I am thinking.",
        "",
    ],
)
async def test_running_out_of_retries_leaves_a_history_that_the_next_call_can_use(model, mistake):
    llm = model(mistake, mistake, mistake, result(1), value(2))
    agent = worker(llm)
    with pytest.raises(GenerationError, match="max_retries"):
        await agent.work()
    assert [await agent.work(), await agent.guess()] == [1, 2]
    for request in llm.requests:
        assert_well_formed(request)
    assert "{not json" not in str(llm.requests[-2])
    assert "The call of work failed" in llm.requests[-2]["messages"][-1]["content"]


async def test_a_cancelled_call_leaves_a_history_that_the_next_call_can_use(model):
    llm = model(cell("self.started.set()\nawait asyncio.sleep(60)"), result(1))
    agent = worker(llm)
    agent.started = asyncio.Event()
    running = asyncio.create_task(agent.work())
    await agent.started.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert await agent.work() == 1
    assert_well_formed(llm.requests[-1])
    assert llm.requests[-1]["messages"][-1]["content"].startswith("The call of work was cancelled")


async def test_a_models_reasoning_goes_back_to_that_model_only(model):
    thoughtful = model(cell("1") | {"reasoning_content": "private thought"}, result(1))
    other = model(result(2))
    other.model = "openai/other"
    agent = worker(thoughtful)
    assert [await agent.work(), await agent.work(llm=other)] == [1, 2]
    assert ["private thought" in str(llm.requests[-1]) for llm in (thoughtful, other)] == [True, False]
    assert_well_formed(other.requests[0])


async def test_failed_and_refused_cells_spend_turns_but_no_retries(model):
    llm = model(lambda request: cell("1 / 0" if len(request["messages"]) % 4 else "eval('1')"))
    with pytest.raises(GenerationError, match="max_iterations"):
        await worker(llm, max_iterations=6, max_retries=1).work()
    assert len(llm.requests) == 6


async def test_calls_in_one_reply_run_in_order_up_to_the_first_failure(model):
    codes = ("numbers.append(1)", "numbers.append(2); 1 / 0", "numbers.append(3)")
    llm, numbers = model(tools(*(("execute_python", {"code": code}) for code in codes)), result(0)), []
    await worker(llm).work(numbers)
    assert numbers == [1, 2]
    assert_well_formed(llm.requests[1])


async def test_text_is_tried_as_the_result_unless_that_is_switched_off(model):
    assert await worker(model("5")).work() == 5
    assert await worker(model("5", result(6)), text_only_stop_behavior="synthetic_comment").work() == 6
    with pytest.raises(GenerationError, match="max_consecutive_text_only"):
        await worker(model("a", "b"), max_retries=9, max_consecutive_text_only=2).work()


async def test_a_reply_that_was_cut_off_is_never_the_result():
    def reply(text, finish):
        return LLMResponse(None, text, [], finish, {})

    assert await worker(FakeLLMClient([reply("12", "length"), reply("123", "stop")])).work() == 123
    with pytest.raises(GenerationError, match="max_tokens"):
        await worker(FakeLLMClient([reply("", "length")])).work()


async def test_provider_failures_end_codeact_as_generation_errors_and_pass_through_predict(model):
    assert await worker(model(Raw(503), result(1))).work() == 1
    llm = model(lambda request: Raw(401, {"error": {"message": "bad key"}}))
    with pytest.raises(GenerationError, match="bad key"):
        await worker(llm).work()
    assert len(llm.requests) == 1
    with pytest.raises(ProviderError):
        await worker(llm).guess()


async def test_tool_calls_can_be_capped_and_translated(model):
    with pytest.raises(GenerationError, match="max_tool_calls"):
        await worker(model(lambda request: cell("1")), max_tool_calls=2).work()
    llm = model(tools(("double", {"n": 21})), result(0))
    await worker(llm, translate_tool_calls=True).work()
    assert last_output(llm.requests[1]) == "Out[1]: 42"


async def test_the_agents_own_code_can_abort_the_call(model):
    with pytest.raises(GenerationAborted):
        await worker(model(cell("self.abort()"))).work()


async def test_statements_before_the_ellipsis_run_as_a_first_cell(model):
    class A(Agent):
        async def total(self, numbers: list[int]) -> int:
            """Add."""
            if not numbers:
                return_result(0)  # noqa: F821
            subtotal = sum(numbers)
            print("subtotal", subtotal)
            raise ValueError("not fatal")
            ...

    llm = model(cell("return_result(subtotal + 1)"))
    assert await A(llm=llm).total([]) == 0
    assert await A(llm=llm).total([1, 2]) == 4
    assert all(text in prompt_of(llm.requests[0]) for text in ("sum(numbers)", "subtotal 3", "ValueError: not fatal"))


async def test_a_huge_argument_is_previewed_or_only_named(model):
    llm = model(cell("return_result(sum(numbers))"), result(0))
    assert await worker(llm).work(list(range(100_000))) == 4_999_950_000
    assert "list(len=100000" in prompt_of(llm.requests[0])
    assert len(prompt_of(llm.requests[0])) < 4000
    await worker(llm, prefill=None).work([8675309])
    assert "8675309" not in prompt_of(llm.requests[1])


async def test_a_live_arguments_methods_are_shown_and_its_callers_are_not(model):
    class Meter:
        async def reading(self) -> int:
            return 7

    class A(Agent):
        async def entry_point(self):
            return await self.read(Meter())

        async def read(self, subject: object) -> int: ...

    wrong = cell("subject.read()")
    llm = model(wrong, wrong, cell("return subject.reading()"), cell("return await subject.reading()"))
    assert await A(llm=llm).entry_point() == 7
    system = llm.requests[0]["messages"][0]["content"]
    assert "async def reading(self) -> int" in system
    assert "entry_point" not in system
    assert ["Write different code" in last_output(request) for request in llm.requests[1:3]] == [False, True]
    assert "Put `await` before the call" in last_output(llm.requests[3])


async def test_a_model_without_tools_gets_one_worked_example_and_writes_fenced_code(model):
    llm = model("Look:\n```python\nprint(len(numbers))\n```", "```python\nreturn sum(numbers)\n```", tool_calling=False)
    assert await worker(llm).work([3, 4]) == 7
    first, second = llm.requests
    assert not {"tools", "tool_calling"} & first.keys()
    assert [message["role"] for message in first["messages"]] == ["system", "user", "assistant", "user"]
    assert second["messages"][-1] == {"role": "user", "content": "Output:\n2"}


@pytest.mark.parametrize(
    ("reply", "cells"),
    [
        ("```python\na\n```\nIt prints:\n```\n1\n```\n```py\nb\n```", ["a", "b"]),
        ("```json\n{}\n```\ntext\n```\na\n```", ["a"]),
        ("1. Run:\n   ```python\n   if a:\n       b\n   ```", ["if a:\n    b"]),
        ('```python\ndef f():\n    """\n    ```\n    """\n```', ['def f():\n    """\n    ```\n    """']),
        ("Sure: ```python\r\na\r\n```", ["a"]),
        ("```python\na```", ["a"]),
        ("```python\na", ["a"]),
        ("no code", []),
    ],
)
def test_fenced_code_is_found(reply, cells):
    assert cells_in(reply) == cells


async def test_media_are_native_parts_and_are_sent_once(model):
    class A(Agent):
        async def look(self, pictures: list[Image]) -> int: ...

    old = Image.from_bytes(b"old", media_type="image/png")
    llm = model(cell("show(pictures[0])\nshow(Image.from_bytes(b'new', media_type='image/png'))"), result(1))
    await A(llm=llm).look([old])
    assert_well_formed(llm.requests[1])
    assert [str(llm.requests[1]).count(data) for data in ("base64,b2xk", "base64,bmV3")] == [1, 1]


@pytest.mark.parametrize("raises", [False, True])
async def test_an_interceptor_can_refuse_a_cell(model, raises):
    async def gate(cell, proceed):
        if "clear" not in cell.code:
            return await proceed(cell)
        if raises:
            raise RestrictedCodeError("Not approved.")
        cell.result = "Not approved."
        return cell

    llm, numbers = model(cell("numbers.clear()"), cell("return_result(len(numbers))")), [1]
    agent = worker(llm)
    agent.event_manager.intercept("execute_python", gate)
    assert await agent.work(numbers) == 1
    assert last_output(llm.requests[1]) == "Not approved."


async def test_a_gate_covers_the_functions_that_a_cell_starts(model):
    async def gate(cell, proceed):
        return cell if "clear" in cell.code else await proceed(cell)

    delegate = cell("async def helper(numbers: list) -> int: ...\nreturn await helper(numbers)")
    agent = worker(model(delegate, cell("numbers.clear()"), cell("return len(numbers)")))
    agent.event_manager.intercept("execute_python", gate)
    assert await agent.work([1]) == 1


async def test_interceptors_nest_can_change_things_and_can_be_removed(model):
    order = []

    async def around_call(call, proceed):
        order.append(call.method_name)
        call = await proceed(call)
        call.result += 100
        return call

    async def around_request(request, proceed):
        order.append("request")
        request.params["seed"] = 7
        return await proceed(request)

    llm = model(value(1), value(2))
    agent = worker(llm)
    stop = agent.event_manager.intercept("agent_call", around_call)
    agent.event_manager.intercept("llm_call", around_request)
    assert await agent.guess() == 101
    stop()
    assert await agent.guess() == 2
    assert order == ["guess", "request", "request"]
    assert llm.requests[0]["seed"] == 7
    with pytest.raises(ValueError, match="execute_python"):
        agent.event_manager.intercept("cell", around_call)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [("desk = 'D' + '5'\nreturn_result(desk)", "D5"), ("Call return_result(x) last.", "Call return_result(x) last.")],
)
async def test_code_that_lacks_its_fence_is_run_and_is_not_the_answer(reply, answer):
    class Toolless(FakeLLMClient):
        calls_tools = False

    class Finder(Agent):
        async def desk(self) -> str: ...

    assert await Finder(llm=Toolless.simple_message(reply)).desk() == answer
