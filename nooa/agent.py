"""The base class of agents."""

import inspect
import os
from abc import ABCMeta
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar

from nooa.agentdoc import hide_members
from nooa.config import ExecutionConfig, TruncationConfig
from nooa.context_blocks import Blocks, ContextBlocks, as_blocks
from nooa.decorators import implement
from nooa.errors import DynamicMethodAdditionError, require_kind
from nooa.events import EventQuery
from nooa.invocation.dispatch import Plan, runtime_of
from nooa.skill_base import Skill
from nooa.state.history import History
from nooa.state.hooks import EventManager
from nooa.state.runtime import ContextStats, Runtime
from nooa.strategies import CodeActStrategy
from nooa.unifiedllm.client import UnifiedLLM, as_client, inherited_llm

_OMITTED: Any = object()
# Each is given every new agent. They have names, so that one can be replaced or taken away.
on_creation: dict[str, Callable[["Agent"], object]] = {}


def _refuse_function(owner: str, name: str, value: object) -> None:
    if not name.startswith("_") and (inspect.isfunction(value) or inspect.ismethod(value)):
        raise DynamicMethodAdditionError(
            f"A function cannot be assigned to {owner}.{name}. Define a method in the class, or use a private name."
        )


def _client(llm: Any, owner: str) -> UnifiedLLM:
    if llm is None:
        raise ValueError(f"{owner} has no model: pass llm= to the class or to its constructor.")
    return as_client(llm)


def _check_settings(truncation: object, event_query: object) -> None:
    require_kind("truncation", truncation, TruncationConfig)
    require_kind("event_query", event_query, EventQuery)


def _implement_methods(cls: type) -> None:
    plan = Plan(CodeActStrategy())
    class_names = {name: member for name, member in vars(cls).items() if isinstance(member, type)}
    class_names |= {cls.__name__: cls, "Self": cls}
    for name, member in list(vars(cls).items()):
        kind = type(member) if isinstance(member, staticmethod | classmethod) else None
        function = member.__func__ if kind else member
        if not inspect.isfunction(function) or (name.endswith("__") and name != "__call__"):
            continue
        if not hasattr(function, "__dispatched__") and (wrapper := implement(function, plan)) is not function:
            function = wrapper
            type.__setattr__(cls, name, kind(function) if kind else function)
        if method := getattr(function, "__method__", None):
            method.local_names |= class_names


class _AgentType(ABCMeta):
    def __setattr__(cls, name: str, value: object) -> None:
        _refuse_function(cls.__name__, name, value)
        super().__setattr__(name, value)


@hide_members
class Agent(metaclass=_AgentType):
    """Subclass it. The docstring is the system prompt, and a model runs each method whose body ends in `...`."""

    _class_llm: ClassVar[UnifiedLLM | None] = None
    _class_truncation: ClassVar[TruncationConfig] = TruncationConfig.model_construct()
    _class_execution: ClassVar[ExecutionConfig] = ExecutionConfig.model_construct()
    _class_context: ClassVar[Blocks] = {}
    _class_event_query: ClassVar[EventQuery | None] = None

    context: ContextBlocks
    events: History

    def __init_subclass__(
        cls,
        llm: UnifiedLLM | None = None,
        truncation: TruncationConfig | None = None,
        execution: ExecutionConfig | None = None,
        context: Mapping[str, Any] | None = None,
        event_query: EventQuery | None = None,
        **others: Any,
    ) -> None:
        try:
            super().__init_subclass__(**others)
        except TypeError as error:
            if not others:
                raise
            raise TypeError(f"{cls.__name__} has class keywords that no base takes: {', '.join(others)}.") from error
        _check_settings(truncation, event_query)
        require_kind("execution", execution, ExecutionConfig)
        # Only what is given is stored, so that the rest is found through the MRO.
        if llm is not None:
            cls._class_llm = _client(llm, cls.__name__)
        if truncation is not None:
            cls._class_truncation = cls._class_truncation.merge_with(truncation)
        if context is not None:
            cls._class_context = cls._class_context | as_blocks(context)
        if event_query is not None:
            cls._class_event_query = event_query
        cls._class_execution = execution or Agent._class_execution
        _implement_methods(cls)

    def __init__(
        self,
        llm: UnifiedLLM = _OMITTED,
        *,
        truncation: TruncationConfig | None = None,
        render_config: None = None,
        context: Mapping[str, Any] | None = None,
        event_query: EventQuery | None = None,
        storage: None = None,
    ) -> None:
        for name, value in {"render_config": render_config, "storage": storage}.items():
            if value is not None:
                raise TypeError(f"{name}= is not supported by this runtime.")
        _check_settings(truncation, event_query)
        self._runtime = Runtime(
            self,
            _client((self._class_llm or inherited_llm.get()) if llm is _OMITTED else llm, type(self).__name__),
            self._class_truncation.merge_with(truncation),
            self._class_execution,
            ContextBlocks(self._class_context | as_blocks(context)),
            event_query or self._class_event_query,
        )
        self.context, self.events = self._runtime.context, History(self._runtime.log)
        for hook in on_creation.values():
            hook(self)

    def __setattr__(self, name: str, value: object) -> None:
        _refuse_function(type(self).__name__, name, value)
        old = vars(self).get(name)
        super().__setattr__(name, value)
        if isinstance(old, Skill) and old is not value:
            old.detach()
        if isinstance(value, Skill) and old is not value:
            value.attach(self)

    def __delattr__(self, name: str) -> None:
        old = vars(self).get(name)
        super().__delattr__(name)
        if isinstance(old, Skill):
            old.detach()

    @property
    def runtime(self) -> Runtime:
        return runtime_of(self)

    @property
    def llm(self) -> UnifiedLLM:
        return self.runtime.llm

    @llm.setter
    def llm(self, llm: UnifiedLLM) -> None:
        self.set_llm(llm)

    def set_llm(self, llm: UnifiedLLM) -> None:
        self.runtime.llm = _client(llm, type(self).__name__)

    @property
    def event_query(self) -> EventQuery | None:
        return self.runtime.event_query

    @event_query.setter
    def event_query(self, query: EventQuery | None) -> None:
        self.runtime.event_query = query

    @property
    def event_manager(self) -> EventManager:
        return self.runtime.event_manager

    @property
    def context_manager(self) -> ContextBlocks:
        return self.runtime.context

    @property
    def context_stats(self) -> ContextStats | None:
        return self.runtime.context_stats

    @cached_property
    def agent_id(self) -> str:
        return os.urandom(16).hex()
