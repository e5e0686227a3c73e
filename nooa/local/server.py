"""Serves one GGUF model as JSON lines on standard input and output. It is a process of its own, as it can crash."""

import json
import os
import sys
import threading
from queue import SimpleQueue
from typing import Any

from nooa.local import CONTEXT_TOKENS
from nooa.local.prefixes import Prefixes

DEFAULT_MAX_TOKENS = 512
_SAMPLING = ("temperature", "top_p", "max_tokens", "stop", "seed")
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


def answer(model: Any, prefixes: Prefixes, request: dict[str, Any]) -> dict[str, Any]:
    messages = [as_text(message) for message in request["messages"]]
    options: dict[str, Any] = {"temperature": 0.0, "max_tokens": DEFAULT_MAX_TOKENS}
    options |= {key: request[key] for key in _SAMPLING if request.get(key) is not None}
    if wanted := request.get("response_format"):
        schema = without_bounds(wanted.get("json_schema", {}).get("schema", {"type": "object"}))
        options["response_format"] = {"type": "json_object", "schema": schema}
        # A grammar only constrains. Hosted models are also shown the schema, so this one is too.
        system = messages.pop(0)["content"] if messages[0]["role"] == "system" else ""
        shown = f"{system}\nReply with JSON that fits this schema: {json.dumps(schema)}"
        messages.insert(0, {"role": "system", "content": shown.strip()})
    prefixes.prepare(messages)
    response = model.create_chat_completion(messages, **options)
    choice = response["choices"][0]
    return {"message": choice["message"], "finish_reason": choice["finish_reason"], "usage": response["usage"]}


def _listen(requests: SimpleQueue[str]) -> None:
    """Ends the process as soon as its client has gone, even in the middle of a long reply."""
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)


def _load(path: str) -> Any:
    from llama_cpp import Llama

    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    threads = min(cores or 1, 8)
    try:
        return Llama(
            path, n_ctx=CONTEXT_TOKENS, n_threads=threads, n_threads_batch=threads, flash_attn=True, verbose=False
        )
    except ValueError:
        sys.exit(f"{path} is not a whole GGUF file that llama.cpp can read.")


def main() -> None:
    # Without this, speed collapses whenever another process takes a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    requests: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    model = _load(sys.argv[1])
    prefixes = Prefixes(model)
    while line := requests.get():
        try:
            reply = answer(model, prefixes, json.loads(line))
        except (ValueError, LookupError, TypeError, AssertionError) as error:  # too long, or malformed
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
