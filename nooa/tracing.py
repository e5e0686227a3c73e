"""Traces: a JSON line for each outermost agent call, and OpenTelemetry spans. Both are off until turned on."""

import json
import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from nooa.agentdoc import pformat
from nooa.agentdoc.members import visible_members
from nooa.redact import redact

__all__ = ["disable_tracing", "enable_tracing", "no_trace"]

F = TypeVar("F", bound=Callable[..., Any])

FORMAT_VERSION = 1
_LARGEST_VALUE = 1_000_000  # characters of JSON, or items; a larger value is previewed
_PREVIEW = {"max_length": 25, "max_string": 2000, "max_depth": 4}


@dataclass
class _Settings:
    path: Path | None = None
    tracer: Any = None
    provider: Any = None  # ours, if we made one for exporters


@dataclass
class _Open:
    """A running span, and the finished spans of its trace. `spans` is None under `no_trace`."""

    id: str = ""
    spans: list[dict[str, Any]] | None = field(default_factory=list)
    running: bool = True


_settings = _Settings(Path(named).absolute() if (named := os.environ.get("NOOA_TRACE")) else None)
_open: ContextVar[_Open | None] = ContextVar("open_span", default=None)


def enable_tracing(
    path: str | os.PathLike[str] | None = None, *, exporters: Iterable[Any] = (), otel: bool = False
) -> None:
    """Append JSON lines to `path`; give spans to OpenTelemetry `exporters` or, with `otel`, to its global provider."""
    disable_tracing()
    exporters = list(exporters)
    _settings.tracer = _tracer(exporters) if exporters or otel else None
    path = path or (None if _settings.tracer else "traces.jsonl")
    _settings.path = Path(path).absolute() if path else None
    if _settings.path:
        _append(_settings.path, "")  # a bad path fails now, and not after a paid call


def disable_tracing() -> None:
    """Stop tracing, and send the spans that are still waiting."""
    if _settings.provider:
        _settings.provider.shutdown()
    _settings.path = _settings.tracer = _settings.provider = None


def no_trace(function: F) -> F:
    """Keep a method, and all that happens inside it, out of traces."""
    function.__no_trace__ = True  # type: ignore[attr-defined]
    return function


def is_on() -> bool:
    return bool(_settings.path or _settings.tracer)


@contextmanager
def suppressed() -> Iterator[None]:
    token = _open.set(_Open(spans=None))
    try:
        yield
    finally:
        _open.reset(token)


@contextmanager
def span(kind: str, name: str, id: str | None = None, **attributes: Any) -> Iterator[dict[str, Any]]:
    """Time a step. The block may add to the attributes that it is given."""
    parent = _open.get()
    if not is_on() or (parent and parent.spans is None):
        yield attributes
        return
    parent = parent if parent and parent.running else None
    this = _Open(id or os.urandom(8).hex(), parent.spans if parent else [])
    record: dict[str, Any] = {"id": this.id, "parent": parent and parent.id, "kind": kind, "name": name, "error": None}
    record["started"], began = datetime.now(UTC).isoformat(), time.perf_counter()
    previewed: list[str] = []
    if "arguments" in attributes:  # now, as the call may change them
        attributes["arguments"] = _stored(attributes["arguments"], previewed)
    with ExitStack() as stack:
        stack.callback(_open.reset, _open.set(this))
        live = _settings.tracer and stack.enter_context(
            _settings.tracer.start_as_current_span(name, record_exception=False, set_status_on_exception=False)
        )
        try:
            yield attributes
        except BaseException as error:
            record["error"] = redact(f"{type(error).__name__}: {error}")
            raise
        finally:
            this.running = False
            given = {key: attributes.pop(key) for key in ["arguments"] if key in attributes}
            record |= {
                "seconds": round(time.perf_counter() - began, 6),
                "attributes": given | _stored(attributes, previewed),
            }
            if live:
                _describe(live, record)
            if parent and parent.spans is not None:
                parent.spans.append(record)
            elif _settings.path and kind == "method":
                _write(_settings.path, record, previewed, this.spans or [])


def _stored(values: Mapping[str, Any], previewed: list[str]) -> dict[str, Any]:
    """Redacted JSON forms. The names of the values that had none are added to `previewed`."""
    stored = {}
    for name, value in values.items():
        try:
            stored[name] = _redacted(name, _as_json(value))
        except (ValueError, TypeError, RecursionError):
            stored[name] = redact(pformat(value, **_PREVIEW))
            previewed.append(name)
    return stored


def _as_json(value: Any) -> Any:
    _check_plain(value, [_LARGEST_VALUE])
    return json.loads(json.dumps(to_jsonable_python(value), allow_nan=False))


def _check_plain(value: Any, room: list[int]) -> None:
    """Pydantic would consume an iterator, which the traced call still needs."""
    room[0] -= len(value) if isinstance(value, str | bytes | list | tuple | set | frozenset | dict) else 0
    if room[0] < 0 or isinstance(value, Iterator):
        raise ValueError("It cannot be stored.")
    cls: type = type(value)
    if hasattr(cls, "model_fields") or hasattr(cls, "__dataclass_fields__"):
        if _has_hidden_fields(cls):
            raise ValueError("Only a preview leaves its hidden fields out.")
        value = getattr(value, "__dict__", {})
    if isinstance(value, list | tuple | set | frozenset | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, int | float):
                _check_plain(item, room)


@lru_cache(maxsize=1024)
def _has_hidden_fields(record: Any) -> bool:
    fields = record.model_fields if hasattr(record, "model_fields") else record.__dataclass_fields__
    return not fields.keys() <= visible_members(record).keys()


def _redacted(name: str, value: Any) -> Any:
    # One pass over the whole finds most values clean. Escapes are undone, as they would hide where a key begins.
    text = re.sub(r"\\[nrt]", " ", json.dumps({name: value}, ensure_ascii=False))
    return value if redact(text) == text else _redact_each(value, f"{name}=")


def _redact_each(value: Any, label: str = "") -> Any:
    """Strings one by one, so that the JSON stays whole. A key such as `password` marks its value as secret."""
    if isinstance(value, dict):
        return {redact(key): _redact_each(item, f"{key}=") for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_redact_each, value))
    return redact(label + value).removeprefix(redact(label)) if isinstance(value, str) else value


def _write(path: Path, root: dict[str, Any], previewed: list[str], spans: list[dict[str, Any]]) -> None:
    owner, _, method = root["name"].rpartition(".")
    line = {"version": FORMAT_VERSION, "id": root["id"], "class": owner or None, "method": method}
    line |= {key: root["attributes"].get(key) for key in ("arguments", "result")}
    line |= {key: root[key] for key in ("error", "started", "seconds")} | {"previewed": previewed, "spans": spans}
    try:
        _append(path, json.dumps(line) + "\n")
    except OSError as error:  # the caller has paid for its result, and must still get it
        logging.getLogger("nooa").error("A trace was not written: %s", error)


def _append(path: Path, text: str) -> None:
    """One unbuffered write, so that processes can share a file. Only its owner may read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text.encode())


def _tracer(exporters: list[Any]) -> Any:
    try:
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError as error:
        raise ImportError("OpenTelemetry spans need the extra: pip install 'nooa-opt[otel]'") from error
    if not exporters:
        return trace.get_tracer("nooa")
    provider = _settings.provider = TracerProvider()
    for exporter in exporters:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider.get_tracer("nooa")


def _describe(live: Any, record: dict[str, Any]) -> None:
    from opentelemetry.trace import StatusCode

    live.set_attributes({"nooa.id": record["id"], "nooa.kind": record["kind"]})
    for name, value in record["attributes"].items():
        live.set_attribute(f"nooa.{name}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    if record["error"]:
        live.set_status(StatusCode.ERROR, record["error"])
