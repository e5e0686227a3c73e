"""Wraps the tools that have side effects. A call is made only if the optimizer has no record of it."""

import asyncio
import builtins
import contextlib
import functools
import inspect
import os
import pkgutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from nooa_opt.rollout.worker import outcomes, tool_use
from nooa_opt.rollout.worker.call_identity import identify, is_method, rereadable
from nooa_opt.rollout.worker.denials import Denials
from nooa_opt.rollout.worker.instrument import MARK
from nooa_opt.rollout.worker.link import Link
from nooa_opt.rollout.worker.lookups import Lookups
from nooa_opt.rollout.worker.policy import Policy

Function = Callable[..., Any]
_CUT_OFF = {"kind": "unknown", "shown": "This call was cancelled earlier in the run, and is not made twice."}


class MarkedTools:
    def __init__(self, policy: Policy, link: Link, denials: Denials, lookups: Lookups) -> None:
        self._policy, self._link, self._denials, self._lookups = policy, link, denials, lookups
        self._worker = os.urandom(8).hex()
        self._stood_in_for: list[tuple[str, Function]] = []

    def install(self) -> None:
        """The user's own tools are wrapped as they are defined. A library's are wrapped here, before any import."""
        setattr(builtins, MARK, lambda key: functools.partial(self._wrap, key))
        for key in (key for key in self._policy.tools if not key.startswith("/")):
            module, _, dotted = key.partition(":")
            holder, _, name = dotted.rpartition(".")
            try:
                owner = pkgutil.resolve_name(f"{module}:{holder}")
                member = inspect.getattr_static(owner, name)
            except (ImportError, AttributeError) as error:
                raise LookupError(f"Cannot find the tool {key} to record or replace: {error}.") from None
            if isinstance(member, staticmethod | classmethod):
                setattr(owner, name, type(member)(self._wrap(key, member.__func__)))
            elif inspect.isroutine(member):
                setattr(owner, name, self._wrap(key, member))
            else:
                raise TypeError(f"Cannot record or replace {key}: it must be a function or a method.")

    def check_stand_ins(self) -> None:
        """One that did not fit would look like a fault of the agent's."""
        for stand_in, tool in self._stood_in_for:
            try:
                function, shape = pkgutil.resolve_name(stand_in), inspect.signature(tool)
            except (ImportError, AttributeError) as error:
                raise LookupError(f"--stand-in cannot load {stand_in}: {error}.") from None
            if inspect.iscoroutinefunction(function) and not inspect.iscoroutinefunction(tool):
                raise TypeError(f"{tool.__qualname__} is not async, so its stand-in {stand_in} must not be.")
            kinds = [(parameter.name, parameter.kind.name) for parameter in shape.parameters.values()]
            args = [name for name, kind in kinds if kind.startswith("POSITIONAL")]
            kwargs = {name: name for name, kind in kinds if kind == "KEYWORD_ONLY"}
            try:
                inspect.signature(function).bind(*args[_drops_self(tool, function) :], **kwargs)
            except TypeError:
                raise TypeError(
                    f"The stand-in {stand_in} must take the arguments of {tool.__qualname__}{shape}."
                ) from None

    def _wrap(self, key: str, function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__qualname__} yields, so its calls cannot be recorded. Record what it calls.")
        if stand_in := self._policy.tools[key]:
            self._stood_in_for.append((stand_in, function))

        def plain(*args: Any, **kwargs: Any) -> Any:
            call, args, kwargs = self._call(key, function, args, kwargs)
            if stand_in:
                with self._standing_in(call) as results:
                    results.append(_ask(stand_in, function, args, kwargs))
                return results[0]
            if "key" in (reply := self._begin(call).result()):
                with self._making(key, reply) as results:
                    results.append(function(*args, **kwargs))
                self._link.ask("tool", reply["end"]).result()
            return outcomes.enact(reply["outcome"])

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            call, args, kwargs = self._call(key, function, args, kwargs)
            if stand_in:
                with self._standing_in(call) as results:
                    given = _ask(stand_in, function, args, kwargs)
                    results.append(await given if inspect.isawaitable(given) else given)
                return results[0]
            if "key" in (reply := await self._begin_unless_cancelled(call)):
                with self._making(key, reply) as results:
                    results.append(await function(*args, **kwargs))
                await self._link("tool", reply["end"])
            return outcomes.enact(reply["outcome"])

        return functools.wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)

    def _call(self, key: str, function: Function, args: Any, kwargs: Any) -> tuple[dict[str, Any], Any, Any]:
        """What to tell the optimizer, and the arguments to go on with."""
        tool_use.count(key.rpartition(":")[2])
        own = is_method(function)  # `self` stays, even if it is an iterator
        args, kwargs = [*args[:own], *map(rereadable, args[own:])], {k: rereadable(v) for k, v in kwargs.items()}
        return identify(function, args, kwargs) | {"tool": key.removeprefix(f"{self._policy.project}/")}, args, kwargs

    def _begin(self, call: dict[str, Any]) -> "Future[Any]":
        if "entry" not in self._link.order:
            raise RuntimeError(f"{call['tool']} cannot be recorded while the agent is built. Give it a --stand-in.")
        return self._link.ask("tool", call | {"step": "begin", "worker": self._worker})

    async def _begin_unless_cancelled(self, call: dict[str, Any]) -> Any:
        def give_back(asked: "Future[Any]") -> None:
            if not asked.exception() and "key" in asked.result():
                self._link.ask("tool", {"step": "end", "key": asked.result()["key"], "outcome": None})

        asked = self._begin(call)
        try:
            return await asyncio.wrap_future(asked)
        except asyncio.CancelledError:
            asked.add_done_callback(give_back)
            raise

    @contextlib.contextmanager
    def _making(self, key: str, reply: dict[str, Any]) -> Iterator[list[Any]]:
        """Puts the outcome in `reply`. Even the first caller gets it from there, so that all rollouts fare alike."""
        results: list[Any] = []
        end, missed = {"step": "end", "key": reply["key"]}, set(self._lookups.misses)
        refusals, inside = self._denials.count, tool_use.in_marked_tool.set(True)
        try:
            yield results
            outcome, denied = outcomes.returned(key.rpartition(":")[2], results[0]), False
        except Exception as error:
            outcome, denied = outcomes.raised(error), bool(self._denials.behind(error))
            if denied and self._link.order["seed"]:  # The run stops, and needs the error whole to say why.
                self._link.ask("tool", end | {"outcome": outcome, "denied": True}).result()
                raise
        except BaseException:
            self._link.ask("tool", end | {"outcome": _CUT_OFF})
            raise
        finally:
            tool_use.in_marked_tool.reset(inside)
        misses = [miss for miss in self._lookups.misses if miss not in missed]
        denied = self._denials.count > refusals
        reply.update(outcome=outcome, end=end | {"outcome": outcome, "denied": denied, "misses": misses})

    @contextlib.contextmanager
    def _standing_in(self, call: dict[str, Any]) -> Iterator[list[Any]]:
        results: list[Any] = []
        inside, shown = tool_use.in_marked_tool.set(True), "It was cancelled."
        try:
            yield results
            shown = repr(results[0])
        except Exception as error:
            shown = f"{type(error).__name__}: {error}"
            raise
        finally:
            tool_use.in_marked_tool.reset(inside)
            if "entry" in self._link.order:
                self._link.ask("tool", call | {"step": "stood in", "shown": shown}).result()


def _ask(stand_in: str, tool: Function, args: Any, kwargs: Any) -> Any:
    function = pkgutil.resolve_name(stand_in)
    bound = inspect.signature(tool).bind(*args, **kwargs)
    bound.apply_defaults()
    return function(*bound.args[_drops_self(tool, function) :], **bound.kwargs)


def _drops_self(tool: Function, stand_in: Function) -> bool:
    return is_method(tool) and not is_method(stand_in)
