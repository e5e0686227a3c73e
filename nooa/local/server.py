"""Serves one GGUF model as JSON lines on standard input and output. It is a process of its own, as it can crash.

A line in is `[number, request]`, or `[number, null]` to cancel it. A line out is `[number, reply]`, in any order.
"""

import json
import os
import sys
import threading
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateError

from nooa.local import CONTEXT_TOKENS
from nooa.local.engine import Engine, Job

if TYPE_CHECKING:
    from nooa.local.model import Model

DEFAULT_MAX_TOKENS = 512
# llama.cpp unrolls these bounds into its grammar, and crashes on large ones. Validation still enforces them.
_UNROLLED = {"minLength", "maxLength", "minItems", "maxItems"}


def without_bounds(schema: Any) -> Any:
    if isinstance(schema, list):
        return [without_bounds(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: without_bounds(value) for key, value in schema.items() if not (key in _UNROLLED and type(value) is int)
    }


def as_text(message: dict[str, Any]) -> dict[str, str]:
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    return {"role": "user" if message["role"] == "tool" else message["role"], "content": text}


def as_job(model: "Model", request: dict[str, Any]) -> Job:
    from nooa.local.sampler import Sampler

    messages, schema = [as_text(message) for message in request["messages"]], None
    options = {key: value for key, value in request.items() if value is not None}
    if wanted := options.get("response_format"):
        schema = without_bounds(wanted.get("json_schema", {}).get("schema", {"type": "object"}))
        # A grammar only constrains. Hosted models are also shown the schema, so this one is too.
        system = messages.pop(0)["content"] if messages[0]["role"] == "system" else ""
        shown = f"{system}\nReply with JSON that fits this schema: {json.dumps(schema)}"
        messages.insert(0, {"role": "system", "content": shown.strip()})
    tokens = model.prompt(messages)
    if len(tokens) >= CONTEXT_TOKENS:
        raise ValueError(f"Requested tokens ({len(tokens)}) exceed context window of {CONTEXT_TOKENS}")
    limit = min(CONTEXT_TOKENS, len(tokens) + max(1, options.get("max_tokens", DEFAULT_MAX_TOKENS)))
    temperature, top_p = float(options.get("temperature", 0)), float(options.get("top_p", 0.95))
    sampler = Sampler(model.vocabulary, schema, temperature, top_p, int(options["seed"]) if "seed" in options else None)
    stops = options.get("stop", [])
    return Job(tokens, limit, sampler, [str.encode(stop) for stop in ([stops] if isinstance(stops, str) else stops)])


def as_reply(job: Job) -> dict[str, Any]:
    if job.error:
        return {"error": job.error}
    read, total = job.prompt_tokens, len(job.tokens)
    return {
        "message": {"role": "assistant", "content": job.text.decode(errors="ignore")},
        "finish_reason": job.finish_reason,
        "usage": {"prompt_tokens": read, "completion_tokens": total - read, "total_tokens": total},
    }


def _serve(model: "Model", lines: SimpleQueue[str]) -> None:
    engine, jobs = Engine(model), dict[int, Job]()
    while True:
        while not (jobs and lines.empty()):
            number, request = json.loads(lines.get())
            if request is not None:
                try:
                    jobs[number] = as_job(model, request)
                    engine.waiting.append(jobs[number])
                except (ValueError, LookupError, TypeError, AttributeError, TemplateError) as error:  # malformed
                    print(json.dumps([number, {"error": str(error)}]), flush=True)
            elif number in jobs:
                engine.cancel(jobs.pop(number))
        engine.step()
        for number in [number for number, job in jobs.items() if job.finish_reason]:
            print(json.dumps([number, as_reply(jobs.pop(number))]), flush=True)


def _listen(lines: SimpleQueue[str]) -> None:
    """Ends the process as soon as its client has gone, even in the middle of a long reply."""
    for line in sys.stdin:
        lines.put(line)
    os._exit(0)


def main() -> None:
    lines: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=[lines], daemon=True).start()
    # Without this, set before llama.cpp is loaded, speed collapses whenever another process takes a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    from nooa.local.model import Model

    try:
        model = Model(sys.argv[1])
    except ValueError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)  # a normal exit would wait for the thread that reads standard input
    _serve(model, lines)


if __name__ == "__main__":
    main()
