import abc
import asyncio
import functools
import importlib
import subprocess
import sys
import typing

import pydantic
import pytest

from nooa import Agent, CodeActStrategy, GenerationError, PredictStrategy, Skill, strategy
from nooa.config import CodeActConfig, ExecutionConfig, FormatConfig, PredictConfig, TruncationConfig
from nooa.errors import DynamicMethodAdditionError
from nooa.unifiedllm import FakeLLMClient
from tests.support.model_server import cell, prompt_of, value
from tests.support.replies import assert_well_formed, last_output, result

PATHS = {
    "nooa": "Agent strategy hidden spec no_trace PredictStrategy CodeActStrategy Context DynamicContext EventQuery"
    " Skill TextSkill Image Audio Video File Media GenerationError InvariantError LLMResponse print_prompt"
    " ValidationError RestrictedCodeError NemoOOAgentsError NemoOOAgentsRuntimeError DynamicMethodAdditionError"
    " MethodPrecondition MethodPostcondition",
    "nooa.strategies": "PredictStrategy CodeActStrategy Strategy Call",
    "nooa.strategies.codeact": "CodeActStrategy",
    "nooa.strategies.predict": "PredictStrategy",
    "nooa.decorators": "strategy",
    "nooa.config": "CodeActConfig PredictConfig TruncationConfig CaptureConfig FormatConfig ExecutionConfig"
    " TokenBudgetConfig MethodSummarizerConfig",
    "nooa.config.strategy_config": "CodeActConfig PredictConfig",
    "nooa.config.truncation_config": "TruncationConfig CaptureConfig FormatConfig",
    "nooa.unifiedllm": "get_llm_client UnifiedLLM CompletionClient FakeLLMClient LLMResponse ToolCall RetryConfig",
    "nooa.unifiedllm.registry": "get_llm_client",
    "nooa.agentdoc": "doc pformat pprint spec hidden truncating_pformat",
    "nooa.context_blocks": "Context DynamicContext ScopedContext",
    "nooa.util.quickstart": "llm MODEL Agent strategy CodeActStrategy PredictStrategy BaseModel Field asyncio autorun",
    "nooa.errors": "NemoOOAgentsError GenerationError GenerationAborted ValidationError RestrictedCodeError"
    " NemoOOAgentsRuntimeError DynamicMethodAdditionError",
    "nooa.strategy_validation": "InvariantError",
    "nooa.events": "Task LLMOutput ToolCallEvent PythonOutput Error Message Summary",
    "nooa.agents": "TokenBudgetSummarizer MethodSummarizer",
    "nooa.tracing": "enable_tracing exporters flush_traces shutdown_traces set_session get_session",
    "nooa.tools.shell_tools": "ShellTools ShellResult Match",
    "nooa.tools.method_writing_lib": "MethodWriting",
}


class Counter(Agent):
    @strategy(PredictStrategy())
    async def count(self, text: str, unit: str = "words") -> int:
        """Count the {unit}."""
        ...

    async def work(self) -> int:
        """Work."""
        ...

    @strategy(PredictStrategy())
    def count_now(self, text: str) -> int:
        """Count."""
        ...


@pytest.mark.parametrize("module", PATHS)
def test_documented_names_can_be_imported(module):
    assert not [name for name in PATHS[module].split() if not hasattr(importlib.import_module(module), name)]


def test_importing_and_constructing_have_no_side_effects_and_need_no_source_file():
    script = """
import signal, sys, threading
sys.addaudithook(lambda event, _: event.startswith("socket.connect") and sys.exit(event))
before = [signal.getsignal(number) for number in signal.valid_signals()]
from nooa import Agent
from nooa.unifiedllm import FakeLLMClient, get_llm_client
class A(Agent, llm=get_llm_client("openai/x")):
    async def ask(self) -> int:
        "Ask."
        ...
    def plain(self) -> int:
        return 1
assert A().plain() == 1
assert "litellm" not in sys.modules and threading.active_count() == 1
assert before == [signal.getsignal(number) for number in signal.valid_signals()]
import asyncio
assert asyncio.run(A(llm=FakeLLMClient.simple_message("7")).ask()) == 7
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_model_comes_from_the_constructor_then_the_class_then_the_running_agent():
    first, second = FakeLLMClient(), FakeLLMClient()

    class Parent(Agent, llm=first):
        def child(self):
            return Counter()

    class Heir(Parent):
        pass

    assert Heir().llm is first
    assert Heir(second).child().llm is second
    for make in (Counter, lambda: Heir(llm=None)):
        with pytest.raises(ValueError, match="has no model"):
            make()
    with pytest.raises(TypeError, match="get_llm_client"):
        Counter(llm="gpt-5-mini")


async def test_a_calls_model_beats_the_methods_which_beats_the_agents(model):
    class A(Agent):
        @strategy(PredictStrategy(), llm=lambda agent: agent._cheap)
        async def pick(self) -> int: ...

        @strategy(PredictStrategy())
        async def name(self, llm: str) -> int: ...

    agent = A(llm=model(value(1)))
    agent._cheap = model(value(2))
    assert [await agent.name(llm="x"), await agent.pick(), await agent.pick(llm=model(value(3)))] == [1, 2, 3]


async def test_a_defaulted_parameter_is_bound_everywhere(model):
    class A(Counter):
        async def scaled(self, factor: int = 6) -> int: ...

    llm = model(value(2), cell("return_result(factor * 7)"))
    agent = A(llm=llm)
    await agent.count("a b")
    assert llm.requests[0]["messages"][-1]["content"].endswith("\n\ntext = 'a b'\nunit = 'words'")
    assert "Count the words." in str(llm.requests[0])
    assert await agent.scaled() == 42


@pytest.mark.parametrize("arguments", [(5,), (["a"],), (), ("a", "b", "c"), (None,)])
async def test_wrong_arguments_send_no_request(arguments):
    llm = FakeLLMClient()
    with pytest.raises(TypeError, match=r"Counter\.count"):
        await Counter(llm=llm).count(*arguments)
    assert llm.call_count == 0


async def test_arguments_are_checked_without_being_consumed_or_copied(model):
    class Sized(typing.Protocol):
        def __len__(self) -> int: ...

    class A(Agent):
        async def add(
            self,
            items: typing.Iterable[int],
            into: list[int],
            like: Sized,
            *more: int,
            x: "Nowhere",  # noqa: F821
        ) -> None: ...

    into = []
    await A(llm=model(cell("into += [*items, *more]\nreturn_result()"))).add(iter([1, 2]), into, "", 3, x=0)
    assert into == [1, 2, 3]


async def test_a_return_annotation_is_required():
    class A(Agent):
        async def vague(self): ...

    with pytest.raises(GenerationError, match="return annotation"):
        await A(llm=FakeLLMClient()).vague()


def test_a_generator_that_ends_in_an_ellipsis_is_refused():
    with pytest.raises(TypeError, match="yields"):

        class A(Agent):
            async def stream(self) -> int:
                yield 1
                ...


def test_a_plain_def_blocks(model):
    assert Counter(llm=model(value(3))).count_now("a b c") == 3


async def test_a_plain_def_blocks_inside_a_running_loop_and_inside_a_cell(model):
    agent = Counter(llm=model(value(1), cell("return_result(self.count_now('a b') + 10)"), value(2)))
    assert agent.count_now("a") == 1
    assert await agent.work() == 12


def test_abstract_methods_and_overloads_stay_plain():
    class Base(Agent, abc.ABC):
        @abc.abstractmethod
        def size(self, x) -> int: ...

    class A(Base):
        @typing.overload
        def size(self, x: int) -> int: ...
        @typing.overload
        def size(self, x: str) -> int: ...
        def size(self, x):
            return super().size(x) or 1

    llm = FakeLLMClient()
    assert A(llm=llm).size(0) == 1
    assert llm.call_count == 0


async def test_an_authors_decorator_still_runs(model):
    def doubled(function):
        @functools.wraps(function)
        async def wrapper(*args):
            return 2 * await function(*args)

        return wrapper

    class A(Agent):
        @doubled
        async def beneath(self) -> int: ...

        @doubled
        @strategy(PredictStrategy())
        async def above(self) -> int: ...

    agent = A(llm=model(result(4), value(5)))
    assert [await agent.beneath(), await agent.above()] == [8, 10]


async def test_a_standalone_function_has_no_history_and_borrows_its_callers_model(model):
    @strategy(PredictStrategy())
    async def measure(text: str) -> int:
        """Measure it."""
        ...

    class A(Agent):
        async def both(self):
            return [await measure("a"), await measure("b")]

    llm = model(value(1), value(2))
    assert await A(llm=llm).both() == [1, 2]
    assert "'a'" not in prompt_of(llm.requests[1])
    with pytest.raises(RuntimeError, match="has no model"):
        await measure("c")


async def test_static_and_class_methods_are_standalone_functions(model):
    class A(Agent):
        @staticmethod
        async def one() -> int: ...

        @classmethod
        async def two(cls) -> int: ...

        async def both(self):
            return [await self.one(), await self.two()]

    assert await A(llm=model(result(1), result(2))).both() == [1, 2]


def test_misuse_of_strategy_is_named():
    async def empty(self) -> int: ...

    with pytest.raises(ValueError, match="twice"):
        strategy()(strategy()(empty))
    with pytest.raises(TypeError, match="takes an instance"):
        strategy(PredictStrategy)
    with pytest.raises(TypeError, match="max_iterations"):
        CodeActStrategy(max_iterations=3)
    with pytest.raises(TypeError, match="takes a PredictConfig"):
        PredictStrategy(CodeActConfig())


@pytest.mark.parametrize(
    ("config", "field", "given"),
    [
        (CodeActConfig, "max_iteration", 3),
        (CodeActConfig, "execution_backend", "sandbox"),
        (CodeActConfig, "max_iterations", 0),
        (PredictConfig, "cell_timeout", 1),
        (TruncationConfig, "max_event_tokens", 1),
    ],
)
def test_a_misspelt_or_unsupported_field_is_named(config, field, given):
    with pytest.raises(pydantic.ValidationError, match=field):
        config(**{field: given})


async def test_truncation_merges_only_what_each_level_sets(model):
    class A(Agent, truncation=TruncationConfig(prefill_format=FormatConfig(max_length=2))):
        @strategy(truncation=TruncationConfig(prefill_format=FormatConfig(max_depth=1)))
        async def look(self, items: list, text: str) -> None: ...

    llm = model(result(None))
    await A(llm=llm, truncation=TruncationConfig(prefill_format=FormatConfig(max_string=4))).look(
        [[1] * 30, *range(99)], "abcdefg" * 10
    )
    assert all(cut in prompt_of(llm.requests[0]) for cut in ("list(len=100", "[list: 30 items", "str(len=70"))


def test_functions_cannot_be_attached():
    agent = Counter(llm=FakeLLMClient())
    for owner in (agent, Counter):
        with pytest.raises(DynamicMethodAdditionError):
            owner.extra = lambda: 1


def test_a_skill_is_attached_and_detached():
    seen = []

    class Guide(Skill):
        def attach(self, agent):
            seen.append(agent)

        def detach(self):
            seen.append(None)

    agent = Counter(llm=FakeLLMClient())
    agent.guide = Guide()
    del agent.guide
    assert seen == [agent, None]


async def test_an_init_that_skips_super_is_named():
    class A(Counter):
        def __init__(self):
            pass

    with pytest.raises(RuntimeError, match=r"super\(\).__init__"):
        await A().work()


async def test_nesting_is_limited():
    class A(Agent, execution=ExecutionConfig(max_nesting_depth=3)):
        async def down(self, steps):
            return steps and await self.down(steps - 1)

        def factorial(self, n):
            return n * self.factorial(n - 1) if n else 1

    agent = A(llm=FakeLLMClient())
    assert await agent.down(2) == 0
    assert agent.factorial(20) == 2432902008176640000
    with pytest.raises(RuntimeError, match="max_nesting_depth"):
        await agent.down(3)


async def test_calls_on_one_instance_queue_and_a_cancelled_waiter_keeps_the_order(model):
    llm = model(cell("await asyncio.sleep(0.05)\nreturn_result(1)"), result(3))
    agent = Counter(llm=llm)
    first, second, third = (asyncio.create_task(agent.work()) for _ in range(3))
    await asyncio.sleep(0)
    second.cancel()
    assert [await first, await third] == [1, 3]
    assert "Returned: 1" in prompt_of(llm.requests[1])


async def test_separate_instances_run_in_parallel_and_share_nothing(model):
    class A(Agent):
        async def meet(self, barrier: asyncio.Barrier, name: str) -> str: ...

    llm, barrier = model(lambda request: cell("await barrier.wait()\nreturn_result(name)")), asyncio.Barrier(2)
    calls = (A(llm=llm, context={"me": name}).meet(barrier, name) for name in ("left", "right"))
    assert await asyncio.wait_for(asyncio.gather(*calls), 20) == ["left", "right"]
    assert not any("left" in prompt_of(request) and "right" in prompt_of(request) for request in llm.requests)


async def test_nested_calls_stack_and_do_not_see_their_siblings(model):
    def script(request):
        if "tools" not in request:
            return value(len(request["messages"]))
        done = request["messages"][-1]["role"] == "tool"
        return result(0) if done else cell("print(await asyncio.gather(self.count('first'), self.count('second')))")

    llm = model(script)
    await Counter(llm=llm).work()
    for request in llm.requests:
        assert_well_formed(request)
    assert last_output(llm.requests[-1]) == "[4, 4]"
    assert "Count the words" not in str(llm.requests[-1]["messages"][1:])
