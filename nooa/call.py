"""One call of a model-driven method: all that a strategy works with."""

import functools
import itertools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from nooa import tracing
from nooa.agentdoc.preview import preview
from nooa.common.text import paragraphs
from nooa.config import StrategyConfig, TruncationConfig
from nooa.errors import GenerationError, InvariantError, ValidationError
from nooa.events import Error, Event, Task
from nooa.frames import Frame
from nooa.media import media_in
from nooa.prompting.layout import Layout
from nooa.prompting.methods import Method
from nooa.prompting.templates import expand
from nooa.prompting.view import View
from nooa.results.replies import as_event
from nooa.state.runtime import Runtime
from nooa.strategy_validation import check_conditions
from nooa.tracing.spans import is_suppressed
from nooa.unifiedllm import LLMResponse, ProviderError, UnifiedLLM

_NOTHING: Any = object()
_MOST_HALVINGS = 16  # an interceptor may add to the history as fast as it is halved


@dataclass
class LLMCallContext:
    """A request. After changing blocks or history, `await render()` rebuilds `messages`."""

    agent: Any
    llm: UnifiedLLM
    messages: list[dict[str, Any]]
    params: dict[str, Any]
    view: View
    _build: Callable[[], Awaitable[list[dict[str, Any]]]]
    response: LLMResponse | None = None

    async def render(self) -> None:
        self.messages = await self._build()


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
        self.examples = list(method.examples)
        self.accepted = _NOTHING
        self.view = View(frame, runtime, truncation, llm.model)

    @property
    def has_result(self) -> bool:
        return self.accepted is not _NOTHING

    async def instructions(self, arguments: Mapping[str, Any] | None = None) -> str:
        """The docstring, expanded and without its examples, and what the annotations say of the parameters."""
        text = await expand(self.method.task, {"self": self.agent, **self.kwargs, **(arguments or {})})
        notes = {name: spec.description for name, spec in self.method.specs.items() if not spec.hidden}
        notes["result"] = self.method.result_type.description
        described = "\n".join(f"{name}: {note}" for name, note in notes.items() if note)
        return paragraphs(text.strip() or f"Carry out `{self.method_name}`.", described)

    def shown(self, arguments: Mapping[str, Any], /, **limits: int | None) -> dict[str, str]:
        """Previews of the arguments that are not hidden. A parameter's own `spec` beats `limits`."""
        specs = self.method.specs
        return {
            name: preview(value, **limits | (specs[name].limits if name in specs else {}))
            for name, value in arguments.items()
            if not (name in specs and specs[name].hidden)
        }

    def begin(self, task: str) -> None:
        """Put the task in the history, with the media among the arguments."""
        inputs = {name: value for name, value in self.kwargs.items() if not self.method.specs[name].hidden}
        self.view.task = Task(task, inputs, media=tuple(itertools.chain(*map(media_in, inputs.values()))))
        self.record(self.view.task)

    def record(self, event: Event) -> None:
        event.call_id = self.id
        self.runtime.event_manager.add(event)

    def abandon(self, cause: BaseException) -> None:
        """Close the task in the history, or the next call's model would take it for an open request."""
        if self.view.task:
            ending = "failed" if isinstance(cause, Exception) else "was cancelled"
            self.record(Error(f"The call of {self.method_name} {ending} before it finished. Do not go on with it."))

    async def ask(self, layout: Layout | None = None, **params: Any) -> LLMResponse:
        """Send the prompt as it now stands, and record the reply. `params` go to the client's `acall`."""
        response = await self._request(layout or Layout(), self.config.sampling() | params)
        if response is None:
            raise GenerationError("An llm_call interceptor neither proceeded nor set a response.")
        self.record(event := as_event(response, self.llm.model))
        if response.finish_reason == "length" and not event.text:
            raise GenerationError(f"{self.method_name}: the model wrote nothing within max_tokens. Raise that limit.")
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

    async def _request(self, layout: Layout, params: dict[str, Any]) -> LLMResponse | None:
        """A request that is too long is sent again with less history."""
        build = functools.partial(self.view.messages, layout, with_tools=bool(params.get("tools")))
        halvings = itertools.count()
        while True:
            request = LLMCallContext(self.agent, self.llm, await build(), dict(params), self.view, build)
            try:
                return (await self.runtime.event_manager.run("llm_call", request, self._send)).response
            except ProviderError as error:
                may_shorten = error.kind == "context_overflow" and next(halvings) < _MOST_HALVINGS
                if not (may_shorten and self.view.archive_oldest()):
                    raise

    async def _send(self, request: LLMCallContext) -> LLMCallContext:
        self.runtime.has_untraced_history |= is_suppressed.get()
        private = self.runtime.has_untraced_history
        response = await tracing.traced_request(request.llm, request.messages, private, **request.params)
        request.response = response
        if (stats := self.view.stats) and response.usage:
            self.runtime.context_stats = stats._replace(prompt_tokens=response.usage.get("prompt_tokens"))
        return request
