"""Times the steps of a call, and hands them to a file and to OpenTelemetry."""

import json
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from nooa.common.private_files import write_private
from nooa.common.redact import redact, redactor
from nooa.errors import require_kind
from nooa.tracing.attributes import as_text, exported, plain
from nooa.tracing.exporters import opentelemetry
from nooa.tracing.values import stored
from nooa.unifiedllm import LLMResponse, UnifiedLLM

F = TypeVar("F", bound=Callable[..., Any])

FORMAT_VERSION = 1


@dataclass
class _Settings:
    path: Path | None = None
    tracer: Any = None
    provider: Any = None  # ours, if we made one for exporters


class _Span:
    """A running step. `finished` gathers the records of all the steps in its trace."""

    def __init__(self, kind: str, name: str, id: str | None, parent: "_Span | None") -> None:
        self.kind, self.name, self.id, self.parent = kind, name, id or os.urandom(8).hex(), parent
        self.finished: list[dict[str, Any]] = parent.finished if parent else []
        self.attributes: dict[str, Any] = {}
        self.request: dict[str, Any] = {}  # only for exporters: in a trace's line, each turn would repeat the last
        self.previewed: list[str] = []
        self.error: str | None = None
        self.instance: str | None = None  # the id of the agent whose method it is
        self.running = True
        self._started, self._clock = datetime.now(UTC).isoformat(), time.perf_counter()

    def store(self, values: Mapping[str, Any]) -> dict[str, Any]:
        without_secrets = redactor()
        forms = {name: stored(name, value, without_secrets) for name, value in values.items()}
        self.previewed += [name for name, form in forms.items() if form.is_preview]
        return {name: form.value for name, form in forms.items()}

    def end(self, attributes: Mapping[str, Any]) -> None:
        """A step joins its trace, and an outermost method writes the trace's line."""
        self.running = False
        ending = {"error": self.error, "started": self._started, "seconds": round(time.perf_counter() - self._clock, 6)}
        self.attributes |= self.store(attributes)
        if self.parent:
            record = {"id": self.id, "parent": self.parent.id, "kind": self.kind, "name": self.name}
            self.finished.append(record | ending | {"attributes": self.attributes})
        elif _settings.path and self.kind == "method":
            owner, _, method = self.name.rpartition(".")
            line = {"version": FORMAT_VERSION, "id": self.id, "class": owner or None, "method": method}
            line |= {key: self.attributes.get(key) for key in ("arguments", "result")}
            line |= {"session": _session.get(), "instance": self.instance}
            _write(_settings.path, line | ending | {"previewed": self.previewed, "spans": self.finished})


_settings = _Settings(Path(named).absolute() if (named := os.environ.get("NOOA_TRACE")) else None)
_open: ContextVar[_Span | None] = ContextVar("open_span", default=None)
_session: ContextVar[str | None] = ContextVar("trace_session", default=None)
is_suppressed = ContextVar("tracing_is_suppressed", default=False)


def enable_tracing(
    path: str | os.PathLike[str] | list[Any] | None = None,
    *,
    exporters: Iterable[Any] | None = None,
    otel: bool = False,
    experiment: str | None = None,
    extra_resource_attrs: Mapping[str, Any] | None = None,
) -> None:
    """Append JSON lines to `path`; give spans to OpenTelemetry `exporters` or, with `otel`, to its global provider.

    The last two label all that the exporters get.
    """
    disable_tracing()
    exporters = list(exporters or ())
    if isinstance(path, list):  # NVIDIA's package takes the exporters first
        exporters += path
        path = None
    resource = {**({"experiment": experiment} if experiment else {}), **(extra_resource_attrs or {})}
    _settings.tracer = _tracer(exporters, resource) if exporters or otel else None
    path = path or (None if _settings.tracer else "traces.jsonl")
    _settings.path = Path(path).absolute() if path else None
    if _settings.path:
        write_private(_settings.path, "", "ab")  # a bad path fails now, and not after a paid call


def disable_tracing() -> None:
    """Stop tracing, and send the spans that are still waiting."""
    if _settings.provider:
        _settings.provider.shutdown()
    _settings.path = _settings.tracer = _settings.provider = None


def flush_traces(timeout_millis: int = 30_000) -> None:
    """Send the spans that are still waiting."""
    if _settings.provider:
        _settings.provider.force_flush(timeout_millis)


def set_session(session_id: str | None) -> None:
    """Group the spans of this task, and of those that it starts, under one name."""
    require_kind("A session's id", session_id, str)
    _session.set(session_id)


def get_session() -> str | None:
    return _session.get()


def no_trace(function: F) -> F:
    """Keep a method, and all that happens inside it, out of traces."""
    function.__no_trace__ = True  # type: ignore[attr-defined]
    return function


def is_on() -> bool:
    return bool(_settings.path or _settings.tracer) and not is_suppressed.get()


@contextmanager
def suppressed() -> Iterator[None]:
    token = is_suppressed.set(True)
    try:
        yield
    finally:
        is_suppressed.reset(token)


@contextmanager
def span(kind: str, name: str, id: str | None = None, **attributes: Any) -> Iterator[dict[str, Any]]:
    """Time a step. The block may add to the attributes that it is given."""
    if not is_on():
        yield attributes
        return
    parent = _open.get()
    this = _Span(kind, name, id, parent if parent and parent.running else None)
    this.instance = attributes.pop("instance", None)
    if "arguments" in attributes:  # now, as the call may change them
        this.attributes["arguments"] = this.store(attributes.pop("arguments"))
    if (request := attributes.pop("request", None)) and _settings.tracer:
        this.request = this.store(request | {"messages": list(map(plain, request["messages"]))})
    token = _open.set(this)
    with _exported(this):
        try:
            yield attributes
        except BaseException as error:
            this.error = redact(f"{type(error).__name__}: {error}")
            raise
        finally:
            _open.reset(token)
            this.end(attributes)


async def traced_request(
    llm: UnifiedLLM, messages: list[dict[str, Any]], private: bool, /, **params: Any
) -> LLMResponse:
    """Ask a model, in a span of its own. `private` messages are left out of it."""
    numbers = {name: value for name, value in params.items() if isinstance(value, int | float)}
    with span("model", llm.model, request={"messages": [] if private else messages, **numbers}) as attributes:
        response = await llm.acall(messages, **params)
        attributes.update(reply=response.assistant_message, finish_reason=response.finish_reason, usage=response.usage)
    return response


def _write(path: Path, line: dict[str, Any]) -> None:
    try:
        write_private(path, json.dumps(line) + "\n", "ab")
    except OSError as error:  # the caller has paid for its result, and must still get it
        logging.getLogger("nooa").error("A trace was not written: %s", error)


def _tracer(exporters: list[Any], resource: dict[str, Any]) -> Any:
    sdk = opentelemetry("sdk.trace")
    if not exporters:
        return opentelemetry("trace").get_tracer("nooa")
    provider = _settings.provider = sdk.TracerProvider(
        resource=opentelemetry("sdk.resources").Resource.create(resource)
    )
    for exporter in exporters:
        provider.add_span_processor(opentelemetry("sdk.trace.export").BatchSpanProcessor(exporter))
    return provider.get_tracer("nooa")


@contextmanager
def _exported(this: _Span) -> Iterator[None]:
    """Inside an OpenTelemetry span, if those are on."""
    if not (tracer := _settings.tracer):
        yield
        return
    from opentelemetry.trace import StatusCode

    with tracer.start_as_current_span(this.name, record_exception=False, set_status_on_exception=False) as live:
        try:
            yield
        finally:
            live.set_attributes(exported(this.kind, this.name, this.request | this.attributes))
            for name, value in ({"id": this.id, "kind": this.kind} | this.attributes).items():
                live.set_attribute(f"nooa.{name}", as_text(value))
            if session := _session.get():
                live.set_attributes({"session.id": session, "gen_ai.conversation.id": session})
            if this.error:
                live.set_status(StatusCode.ERROR, this.error)
