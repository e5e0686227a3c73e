"""A scripted model behind real loopback HTTP."""

import contextlib
import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A response exactly as given. Status 0 drops the connection."""

    status: int
    body: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


def cell(code):
    """An assistant message that runs `code`."""
    call = {"name": "execute_python", "arguments": json.dumps({"code": code})}
    return {"content": None, "tool_calls": [{"id": "call", "type": "function", "function": call}]}


def value(answer):
    """A Predict reply for a return type that is not a model."""
    return json.dumps({"value": answer})


def prompt_of(request):
    return "\n".join(str(message.get("content") or "") for message in request["messages"])


class ModelServer(ThreadingHTTPServer):
    """`script(request)` gives text, an assistant message or a Raw response. A token is four characters."""

    request_queue_size = 256

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.usage = script, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def billed(self, read=1.0, written=4.0):
        return sum(usage["prompt_tokens"] * read + usage["completion_tokens"] * written for usage in self.usage) / 1e6

    def options(self):
        """The command-line options that point a run at this server."""
        models = ["--model", "openai/task", "--reflector", "openai/reflector", "--api-base", self.url]
        return [*models, "--price", "openai/task=1,4", "--price", "openai/reflector=1,4"]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a killed client is no fault of the server's
            super().handle_error(request, client_address)

    def respond(self, request):
        self.requests.append(request)
        reply = self.script(request)
        if isinstance(reply, Raw):
            return reply
        message = {"role": "assistant"} | ({"content": reply} if isinstance(reply, str) else reply)
        read, written = len(json.dumps(request["messages"])) // 4, len(json.dumps(message)) // 4
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        self.usage.append(usage)
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        head = {"id": "scripted", "object": "chat.completion", "created": 0, "model": request["model"]}
        return Raw(200, head | {"choices": [choice], "usage": usage})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        response = self.server.respond(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if not response.status:
            self.close_connection = True
            return
        body = json.dumps(response.body).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(response.status)
            for header in {"Content-Type": "application/json", "Content-Length": len(body), **response.headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
