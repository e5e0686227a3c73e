"""Places to send spans, for `enable_tracing(exporters=[...])`."""

import base64
import importlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nooa.common.private_files import write_private


def console() -> Any:
    """Prints each span."""
    return opentelemetry("sdk.trace.export").ConsoleSpanExporter()


def jsonl(trace_dir: str | os.PathLike[str] | None = None) -> Any:
    """Appends OTLP JSON to one file for each session, in `trace_dir`, TRACE_DIR or `traces`."""
    return _FileExporter(Path(trace_dir or os.environ.get("TRACE_DIR") or "traces").absolute())


def journal_file(trace_dir: str | os.PathLike[str] | None = None) -> Any:
    """NVIDIA's name for traces in files. They are those of `jsonl`, and not its viewer's own format."""
    return jsonl(trace_dir)


def otlp(endpoint: str, headers: Mapping[str, str] | None = None) -> Any:
    """Posts to a collector's OTLP/HTTP address, such as Phoenix's `/v1/traces`."""
    exporter = opentelemetry("exporter.otlp.proto.http.trace_exporter").OTLPSpanExporter
    return exporter(endpoint=endpoint, headers=dict(headers) if headers else None)


def langfuse(host: str | None = None, public_key: str | None = None, secret_key: str | None = None) -> Any:
    """Each setting that is not given is read from its variable, such as LANGFUSE_HOST."""
    given = {"LANGFUSE_HOST": host, "LANGFUSE_PUBLIC_KEY": public_key, "LANGFUSE_SECRET_KEY": secret_key}
    settings = {name: value or os.environ.get(name, "") for name, value in given.items()}
    if missing := [name for name, value in settings.items() if not value]:
        raise ValueError(f"Langfuse needs {' and '.join(missing)}, as arguments or in the environment.")
    address, *keys = settings.values()
    token = base64.b64encode(":".join(keys).encode()).decode()
    return otlp(f"{address.rstrip('/')}/api/public/otel/v1/traces", {"Authorization": f"Basic {token}"})


def opentelemetry(module: str) -> Any:
    try:
        return importlib.import_module(f"opentelemetry.{module}")
    except ImportError as error:
        package = "opentelemetry-exporter-otlp-proto-http" if module.startswith("exporter") else "'nooa-opt[otel]'"
        raise ImportError(f"These spans need another package: pip install {package}") from error


class _FileExporter:
    def __init__(self, folder: Path) -> None:
        self._folder, self._unnamed = folder, os.urandom(8).hex()
        self._success = opentelemetry("sdk.trace.export").SpanExportResult.SUCCESS
        folder.mkdir(parents=True, exist_ok=True)  # a bad path fails now, and not after a paid call

    def export(self, spans: Sequence[Any]) -> Any:
        for span in spans:
            session = re.sub(r"[^\w.-]", "_", span.attributes.get("session.id", self._unnamed))
            write_private(self._folder / f"{session}.jsonl", json.dumps(_as_otlp(span)) + "\n", "ab")
        return self._success

    def shutdown(self) -> None:
        """No file stays open."""


def _as_otlp(span: Any) -> dict[str, Any]:
    record = {
        "traceId": f"{span.context.trace_id:032x}",
        "spanId": f"{span.context.span_id:016x}",
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": span.name,
        "kind": span.kind.value + 1,  # OTLP keeps 0 for "unspecified"
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "attributes": _pairs(span.attributes),
        "status": {"code": span.status.status_code.value, "message": span.status.description or ""},
    }
    scopes = [{"scope": {"name": span.instrumentation_scope.name}, "spans": [record]}]
    return {"resourceSpans": [{"resource": {"attributes": _pairs(span.resource.attributes)}, "scopeSpans": scopes}]}


def _pairs(attributes: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _typed(value)} for key, value in attributes.items()]


def _typed(value: Any) -> dict[str, Any]:
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list() | tuple():
            return {"arrayValue": {"values": list(map(_typed, value))}}
    return {"stringValue": str(value)}
