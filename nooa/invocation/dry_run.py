"""Shows what a call would send, without making it."""

import json
from typing import Any

from nooa.call import LLMCallContext
from nooa.common.text import paragraphs
from nooa.frames import Frame, current_frame
from nooa.invocation.dispatch import Plan, runtime_of
from nooa.prompting.methods import Method
from nooa.state.hooks import ExecutePythonContext
from nooa.state.runtime import Runtime
from nooa.strategies import Call
from nooa.tracing import suppressed
from nooa.tracing.attributes import plain
from nooa.unifiedllm import FakeLLMClient
from nooa.unifiedllm.client import inherited_llm
from nooa.unifiedllm.schema import response_format


class _Built(BaseException):
    """Ends the strategy at its first request. Not an Exception, which a strategy might retry."""


async def print_prompt(method: Any, /, *args: Any, **kwargs: Any) -> None:
    """Print the first request of `method(*args, **kwargs)`, without the history. No model is asked and no cell runs."""
    request = await _first_request(method, args, kwargs)
    sections = [(message["role"], message["content"]) for message in map(plain, request.messages)]
    if tools := request.params.get("tools"):
        sections.append(("tools", json.dumps(tools)))
    if output_model := request.params.get("output_model"):
        sections.append(("response format", json.dumps(response_format(output_model))))
    print(paragraphs(*(f"--- {title} ---\n{text}" for title, text in sections)))


async def _first_request(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> LLMCallContext:
    method: Method | None = getattr(function, "__method__", None)
    if method is None or (method.takes_self and not hasattr(function, "__self__")):
        raise TypeError("print_prompt takes a method that a model runs, as in print_prompt(agent.answer, 'Why?').")
    plan: Plan = function.__plan__
    agent = function.__self__ if method.takes_self else None
    real = runtime_of(agent) if method.takes_self else Runtime(None, inherited_llm.get() or FakeLLMClient())
    # With a log and interceptors of its own, so that the agent is left as it was.
    scratch = Runtime(agent, real.llm, real.truncation, real.execution, real.context)
    scratch.event_manager.intercept("execute_python", _skip)
    scratch.event_manager.intercept("llm_call", _stop)
    llm = plan.client_for(method, agent, kwargs) or real.llm
    frame = Frame(agent, method.name, None, model_driven=True, scope=plan.scope)
    truncation = real.truncation.merge_with(plan.truncation)
    call = Call(method, frame, scratch, args, method.bind(args, kwargs), llm, plan.strategy.config, truncation)
    token = current_frame.set(frame)
    try:
        with suppressed():
            await plan.strategy.run(call)
    except _Built as built:
        request: LLMCallContext = built.args[0]
        return request
    finally:
        current_frame.reset(token)
    raise ValueError(f"The strategy of {method.name} makes no request.")


def _skip(cell: ExecutePythonContext, proceed: object) -> None:
    cell.result = "(not run by print_prompt)"


def _stop(request: LLMCallContext, proceed: object) -> None:
    raise _Built(request)
