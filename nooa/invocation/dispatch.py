"""What happens around every call of an agent's method: its frame, trace, interceptors and place in the queue."""

import asyncio
import contextvars
import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from nooa import tracing
from nooa.agentdoc import spec_of
from nooa.agentdoc.members import resolve
from nooa.cells.compiler import exit_contained
from nooa.config import TruncationConfig
from nooa.context_blocks import ScopedContext
from nooa.errors import NemoOOAgentsRuntimeError
from nooa.frames import Frame, current_frame, running_frames
from nooa.prompting.examples import Example
from nooa.prompting.methods import Method
from nooa.state.hooks import AgentCallContext
from nooa.state.runtime import Runtime
from nooa.strategies import Call, Strategy
from nooa.unifiedllm.client import UnifiedLLM, as_client, inherited_llm

Function = Callable[..., Any]

# Set while a blocking call holds up an event loop. The call ahead in the queue may be on that loop, and never end.
_loop_is_held = contextvars.ContextVar("loop_is_held", default=False)


@dataclass(frozen=True)
class Plan:
    """The arguments of `@strategy`."""

    strategy: Strategy
    scope: ScopedContext | None = None
    llm: Any = None
    truncation: TruncationConfig | None = None
    examples: Callable[..., Sequence[Example]] | None = None

    @property
    def llm_depends_on_agent(self) -> bool:
        return callable(self.llm) and not hasattr(self.llm, "acall")

    def client_for(self, method: Method, agent: Any, kwargs: dict[str, Any]) -> UnifiedLLM | None:
        """The call's own `llm=`, which is taken out of `kwargs`, or else the decorator's."""
        llm = None if "llm" in method.signature.parameters else kwargs.pop("llm", None)
        llm = llm or (self.llm(agent) if self.llm_depends_on_agent else self.llm)
        return as_client(llm) if llm else None


def model_driven(method: Method, plan: Plan) -> Function:
    """A function like the method's own, async or blocking, whose body is the plan's strategy."""

    async def call(*args: Any, **kwargs: Any) -> Any:
        if method.takes_self and not args:
            raise TypeError(f"{method.function.__qualname__} must be called on an agent.")
        agent, args = (args[0], args[1:]) if method.takes_self else (None, args)
        llm = plan.client_for(method, agent, kwargs)
        runtime = runtime_of(agent) if method.takes_self else _standalone_runtime(method, llm)
        nested = _loop_is_held.get() or any(frame.model_driven for frame in running_frames())
        frame = Frame(agent, method.name, current_frame.get(), model_driven=True, scope=plan.scope)

        async def run(*args: Any, **kwargs: Any) -> Any:
            arguments, truncation = method.bind(args, kwargs), runtime.truncation.merge_with(plan.truncation)
            async with nullcontext() if nested else runtime.turn():
                client = llm or runtime.llm
                this = Call(method, frame, runtime, args, arguments, client, plan.strategy.config, truncation)
                this.examples += plan.examples(**arguments) if plan.examples else ()
                try:
                    return await plan.strategy.execute(this)
                except (Exception, asyncio.CancelledError, KeyboardInterrupt) as error:
                    this.abandon(error)
                    raise
                finally:
                    this.view.close()

        with runtime.log.running(frame.id):
            return await _dispatch(wrapper, frame, runtime, run, args, kwargs)

    def blocking(*args: Any, **kwargs: Any) -> Any:
        return _run_to_completion(call(*args, **kwargs))

    wrapper = _like(method.function, call if inspect.iscoroutinefunction(method.function) else blocking)
    # Stubs show this docstring to other methods' models, which have no use for its examples.
    wrapper.__doc__ = method.task or None
    wrapper.__method__, wrapper.__plan__ = method, plan  # type: ignore[attr-defined]
    return wrapper


def ordinary(function: Function, scope: ScopedContext | None = None) -> Function:
    """A method with a real body. It is traced, and lends its agent's model to the agents that it makes."""
    takes_self = inspect.unwrap(function).__code__.co_varnames[:1] == ("self",)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function) or not takes_self:
        return function

    async def awaitable(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (runtime := getattr(self, "_runtime", None)):
            return await function(self, *args, **kwargs)
        frame = Frame(self, function.__name__, current_frame.get(), scope=scope)
        return await _dispatch(wrapper, frame, runtime, functools.partial(function, self), args, kwargs)

    def blocking(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        parent = current_frame.get()
        # Helpers run in tight loops and recurse, so within their own agent they get no frame.
        is_helper = parent and parent.agent is self and not scope and not hasattr(wrapper, "__no_trace__")
        if is_helper or not (runtime := getattr(self, "_runtime", None)):
            return function(self, *args, **kwargs)
        with _entered(wrapper, Frame(self, function.__name__, parent, scope=scope), runtime, args, kwargs) as span:
            span["result"] = result = function(self, *args, **kwargs)
            return result

    wrapper = _like(function, awaitable if inspect.iscoroutinefunction(function) else blocking)
    return wrapper


def runtime_of(agent: Any) -> Runtime:
    runtime: Runtime | None = getattr(agent, "_runtime", None)
    if runtime is None:
        name = type(agent).__name__
        raise NemoOOAgentsRuntimeError(f"{name} must subclass Agent, and its __init__ must call super().__init__().")
    return runtime


def _like(function: Function, wrapper: Function) -> Function:
    functools.update_wrapper(wrapper, function)
    wrapper.__dispatched__ = True  # type: ignore[attr-defined]
    return wrapper


def _standalone_runtime(method: Method, llm: UnifiedLLM | None) -> Runtime:
    if not (llm := llm or inherited_llm.get()):
        raise NemoOOAgentsRuntimeError(f"{method.name} has no model: give @strategy an llm=, or call it from an agent.")
    caller = next((runtime_of(frame.agent) for frame in running_frames() if frame.agent is not None), None)
    return Runtime(None, llm, execution=caller.execution) if caller else Runtime(None, llm)


async def _dispatch(
    function: Function,
    frame: Frame,
    runtime: Runtime,
    body: Callable[..., Awaitable[Any]],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    async def proceed(context: AgentCallContext) -> AgentCallContext:
        context.result = await body(*context.args, **context.kwargs)
        return context

    callers = running_frames()
    if len(callers) >= (deepest := runtime.execution.max_nesting_depth):
        chain = " > ".join(each.method_name for each in [*reversed(callers), frame])
        raise NemoOOAgentsRuntimeError(f"Agent calls are nested more than {deepest} deep (max_nesting_depth): {chain}")
    outermost = not any(caller.agent is frame.agent for caller in callers)
    context = AgentCallContext(frame.agent, frame.method_name, args, kwargs, outermost)
    with exit_contained(), _entered(function, frame, runtime, args, kwargs) as span:
        span["result"] = result = (await runtime.event_manager.run("agent_call", context, proceed)).result
        return result


@contextmanager
def _entered(
    function: Function, frame: Frame, runtime: Runtime, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """Make the frame current. Gives the attributes of its span."""
    with ExitStack() as stack:
        stack.callback(setattr, frame, "running", False)
        stack.callback(current_frame.reset, current_frame.set(frame))
        stack.callback(inherited_llm.reset, inherited_llm.set(runtime.llm))
        if hasattr(function, "__no_trace__"):
            stack.enter_context(tracing.suppressed())
        owner = "" if frame.agent is None else f"{type(frame.agent).__name__}."
        traced: dict[str, Any] = {}
        if tracing.is_on():
            instance = None if frame.agent is None else str(frame.agent.agent_id)
            traced = {"arguments": _by_name(function, frame, args, kwargs), "instance": instance}
        yield stack.enter_context(tracing.span("method", owner + frame.method_name, frame.id, **traced))


def _by_name(function: Function, frame: Frame, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments for a trace, without the hidden ones."""
    signature = inspect.signature(function)
    with suppress(TypeError):  # the call itself will say what is wrong
        bound = signature.bind(*([] if frame.agent is None else [frame.agent]), *args, **kwargs)
        bound.apply_defaults()
        scope = inspect.unwrap(function).__globals__
        hidden = {name for name, p in signature.parameters.items() if spec_of(resolve(p.annotation, scope)).hidden}
        return {name: value for name, value in bound.arguments.items() if name not in {"self", *hidden}}
    return {}


def _run_to_completion(call: Coroutine[Any, Any, Any]) -> Any:
    """Block on a call. A running event loop cannot be entered again, so then another thread runs one."""
    if asyncio._get_running_loop() is None:
        return asyncio.run(call)
    context = contextvars.copy_context()
    context.run(_loop_is_held.set, True)
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(context.run, asyncio.run, call).result()
    finally:
        pool.shutdown(wait=False)
