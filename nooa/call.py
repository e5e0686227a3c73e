"""One call of a model-driven method: all that a strategy works with."""

import inspect
import itertools
from collections import deque
from collections.abc import Mapping
from typing import Any

import pydantic

from nooa import history, local, prompt, tracing
from nooa.agentdoc import pformat, visible_fields
from nooa.config import StrategyConfig, TruncationConfig
from nooa.context_blocks import open_scopes
from nooa.errors import GenerationError, InvariantError, ValidationError
from nooa.events import Event, Summary, Task
from nooa.frames import Frame
from nooa.hooks import LLMCallContext
from nooa.media import Media
from nooa.methods import Method
from nooa.prompt import ChatMessage, Layout
from nooa.replies import as_event
from nooa.runtime import ContextStats, Runtime
from nooa.strategy_validation import check_conditions
from nooa.templates import expand
from nooa.text import CHARS_PER_TOKEN, paragraphs
from nooa.unifiedllm import LLMResponse, ProviderError, UnifiedLLM

NOTHING: Any = object()
_STATE_LIMITS = {"max_length": 50, "max_string": 500, "max_depth": 4}
_ASSUMED_WINDOW = 128_000
_MEDIA_SEARCH = 1000  # values looked at in each argument, so that a huge one costs no more


class Call:
    """`kwargs` holds every argument by name, and `args` the positional ones as they were passed."""

    def __init__(
        self,
        method: Method,
        frame: Frame,
        runtime: Runtime,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        llm: UnifiedLLM,
        config: StrategyConfig,
        truncation: TruncationConfig,
    ) -> None:
        self.method, self.runtime, self.args, self.kwargs = method, runtime, args, kwargs
        self.llm, self.config, self.truncation = llm, config, truncation
        self.id, self.agent, self.method_name, self.docstring = frame.id, frame.agent, method.name, method.docstring
        self.return_type = method.result_type.annotation
        self.accepted = NOTHING
        self._task: Task | None = None
        own = [each for each in frame.stack() if each.running and each.agent is self.agent]
        self._scopes = [*(each.scope for each in reversed(own) if each.scope), *open_scopes.get()]
        self._hosts = [each.id for each in own[1:] if each.model_driven and self.agent is not None]
        earlier = (runtime.finished.get(host, ()) for host in (None, *self._hosts))
        self._in_view = {None, self.id, *self._hosts, *itertools.chain(*earlier)}

    async def instructions(self) -> str:
        """The docstring, expanded and without its examples, and what the annotations say of the parameters."""
        text = await expand(self.method.task, {"self": self.agent} | self.kwargs)
        notes = {name: spec.description for name, spec in self.method.specs.items() if not spec.hidden}
        notes["result"] = self.method.result_type.description
        described = "\n".join(f"{name}: {note}" for name, note in notes.items() if note)
        return paragraphs(text.strip() or f"Carry out `{self.method_name}`.", described)

    def shown(self, arguments: Mapping[str, Any], /, **limits: int | None) -> dict[str, str]:
        """Previews of the arguments that are not hidden. A parameter's own `spec` beats `limits`."""
        specs = self.method.specs
        return {
            name: pformat(value, **limits | (specs[name].limits if name in specs else {}))
            for name, value in arguments.items()
            if not (name in specs and specs[name].hidden)
        }

    def begin(self, task: str) -> None:
        """Put the task in the history, with the media among the arguments."""
        inputs = {name: value for name, value in self.kwargs.items() if not self.method.specs[name].hidden}
        self._task = Task(task, inputs, media=tuple(itertools.chain(*map(_media_in, inputs.values()))))
        self.record(self._task)

    def record(self, event: Event) -> None:
        event.call_id = self.id
        self.runtime.event_manager.add(event)

    async def ask(self, layout: Layout | None = None, **params: Any) -> LLMResponse:
        """Send the prompt as it now stands, and record the reply. `params` go to the client's `acall`."""

        async def build() -> list[ChatMessage]:
            return await self._messages(layout or Layout(), with_tools=bool(params.get("tools")))

        while True:
            request = LLMCallContext(
                self.agent, self.llm, await build(), self.config.sampling() | params, self.events, build
            )
            try:
                response = (await self.runtime.event_manager.run("llm_call", request, self._send)).response
                break
            except ProviderError as error:
                if error.kind != "context_overflow" or not self._archive_oldest():
                    raise
        if response is None:
            raise GenerationError("An llm_call interceptor neither proceeded nor set a response.")
        self.record(event := as_event(response))
        if response.finish_reason == "length" and not event.text:
            raise GenerationError(
                f"{self.method_name}: the model reached max_tokens before it wrote anything. Raise it."
            )
        return response

    def accept(self, value: Any, variables: Mapping[str, Any] | None = None) -> Any:
        """The validated result. Raises ValidationError, worded for the model, if a type or a postcondition fails."""
        result = self.method.result_type.validate(value, variables)
        try:
            check_conditions(self.config.postconditions, self.agent, result, self)
        except InvariantError as error:
            raise ValidationError(f"The result was rejected: {error}") from error
        self.accepted = result
        return result

    def close(self) -> None:
        """Let later calls see this one. Like a stack frame, a nested call is gone once its caller ends."""
        if self._task:
            self._task.inputs = {}
        self.runtime.finished.pop(self.id, None)
        self.runtime.finished.setdefault(self._hosts[0] if self._hosts else None, []).append(self.id)

    def events(self) -> list[Event]:
        """The history that this call sees. Calls that ran side by side are not interleaved."""
        groups: dict[str | None, list[Event]] = {}
        owner = None
        for event in history.active(self.runtime.events):
            if event.call_id in self._in_view:
                owner = event.call_id or owner
                groups.setdefault(owner, []).append(event)
        own = groups.pop(self.id, [])
        events = [*itertools.chain(*groups.values()), *own]
        queries = [self.runtime.event_query, *(scope.events for scope in self._scopes)]
        if query := next(filter(None, reversed(queries)), None):
            events = query.apply(events)
        if self._task and self._task not in events:  # no query or summary may take the task away
            place = next((index for index, event in enumerate(events) if event.call_id == self.id), len(events))
            events.insert(place, self._task)
        return events

    async def _send(self, request: LLMCallContext) -> LLMCallContext:
        with tracing.span("model", request.llm.model) as span:
            response = request.response = await request.llm.acall(request.messages, **request.params)
            span.update(reply=response.assistant_message, finish_reason=response.finish_reason, usage=response.usage)
        if (stats := self.runtime.context_stats) and response.usage:
            self.runtime.context_stats = stats._replace(prompt_tokens=response.usage.get("prompt_tokens"))
        return request

    async def _messages(self, layout: Layout, with_tools: bool) -> list[ChatMessage]:
        authored = dict(self.runtime.context._blocks)
        for scope in self._scopes:
            authored |= scope.context
        given = await prompt.render_blocks(
            authored, self.agent, self.runtime.context, self.truncation.context_block_format
        )
        dropped = prompt.evict(given, list(given), self._context_budget() * CHARS_PER_TOKEN)
        built_in = {"system_prompt": await self._system_prompt(), **layout.blocks, "state": self._state()}
        texts = {
            key: text for key, text in (built_in | given).items() if text and (key in given or key not in authored)
        }
        fixed = {"system_prompt", *layout.blocks, *(key for key, block in authored.items() if block and block.prefix)}
        system = prompt.joined({key: text for key, text in texts.items() if key in fixed})
        changing = prompt.joined({key: text for key, text in texts.items() if key not in fixed})

        events = self.events()
        messages = prompt.transcript(events, self._task, layout, with_tools)
        if changing:
            messages.insert(len(messages) if layout.context_last else -1, {"role": "user", "content": changing})
        sizes = len(system) + len(changing), sum(len(event.text) for event in events)
        self.runtime.context_stats = ContextStats(len(texts), sizes[0], dropped, len(events), sizes[1])
        return [{"role": "system", "content": system}, *messages] if system else messages

    async def _system_prompt(self) -> str:
        classes = authored_classes(self.agent)
        docstring = next(filter(None, (vars(cls).get("__doc__") for cls in classes)), "You are a careful assistant.")
        return await expand(inspect.cleandoc(docstring), {"self": self.agent})

    def _state(self) -> str:
        fields = visible_fields(self.agent) if self.agent is not None else []
        return "\n".join(f"self.{f.name} = {pformat(f.value, **_STATE_LIMITS | f.spec.limits)}" for f in fields)

    def _context_budget(self) -> int:
        window = local.CONTEXT_TOKENS if local.is_local(self.llm.model) else _ASSUMED_WINDOW
        return self.truncation.max_context_tokens or max(0, window - self.truncation.response_reserve_tokens) // 2

    def _archive_oldest(self) -> bool:
        """Collapse the older half of the history, by size. False if none is left to give up."""
        events = [event for event in self.events() if event is not self._task]
        sizes = [0 if isinstance(e, Summary) and not e.summary_text else len(e.text) + 1 for e in events]
        if not (total := sum(sizes)):
            return False
        count = next(n for n, so_far in enumerate(itertools.accumulate(sizes), 1) if so_far >= total / 2)
        history.replace(self.runtime.events, events[:count], None)
        return True


def authored_classes(agent: Any) -> list[type]:
    """The agent's classes, nearest first, without the runtime's and Python's own."""
    ours = ("nooa", "builtins", "abc", "typing")
    return [cls for cls in type(agent).__mro__ if cls.__module__.partition(".")[0] not in ours]


def _media_in(argument: Any) -> list[Media]:
    found, pending, room = [], deque([argument]), _MEDIA_SEARCH
    while pending:
        value = pending.popleft()
        if isinstance(value, Media):
            found.append(value)
            continue
        if isinstance(value, pydantic.BaseModel) or hasattr(type(value), "__dataclass_fields__"):
            value = {field.name: field.value for field in visible_fields(value)} if room else {}
        if isinstance(value, list | tuple | dict):
            inside = list(itertools.islice(value.values() if isinstance(value, dict) else value, room))
            pending += inside
            room -= len(inside)
    return found
