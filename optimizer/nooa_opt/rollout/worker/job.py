"""One worker's life: confine itself, load the candidate, and describe it or run it on one task."""

import asyncio
import importlib.util
import inspect
import itertools
import json
import os
import socket
import sys
import traceback
import typing
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

import nooa
from nooa.unifiedllm import get_llm_client, transport
from nooa.unifiedllm.client import inherited_llm
from nooa_opt.rollout.worker.arguments import build_arguments
from nooa_opt.rollout.worker.confine import confine

MAX_MESSAGE_BYTES = 32 << 20


class Link(transport.Transport):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.models: list[str] = []
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._numbers = itertools.count()

    def announce(self, model: str) -> None:
        self.models.append(model)

    async def send(self, request: transport.Request) -> Any:
        return await self.ask("model", request)

    async def tell(self, **message: Any) -> None:
        self.writer.write(to_json(message) + b"\n")
        await self.writer.drain()

    async def ask(self, kind: str, body: Any) -> Any:
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        await self.tell(kind=kind, number=number, body=body)
        reply = await self._waiting[number]
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["body"]

    async def listen(self) -> None:
        while line := await self.reader.readline():
            reply = json.loads(line)
            self._waiting[reply["number"]].set_result(reply)


def _describe(owner: type, name: str) -> dict[str, Any]:
    method = getattr(owner, name)
    schemas = {key: TypeAdapter(hint).json_schema() for key, hint in typing.get_type_hints(method).items()}
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return {
        "owner": owner.__name__,
        "method": name,
        "parameters": {p.name: schemas.get(p.name, {}) for p in parameters},
        "required": [p.name for p in parameters if p.default is p.empty],
        "returns": schemas.get("return", {}),
    }


async def _work(job: dict[str, Any], link: Link) -> Any:
    spec: Any = importlib.util.spec_from_file_location("candidate", job["file"])
    module = sys.modules["candidate"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if "entry" not in job:
        agents = [x for x in vars(module).values() if isinstance(x, type) and nooa.Agent in x.__mro__[1:]]
        public = [(a, n) for a in agents for n, f in vars(a).items() if inspect.isfunction(f) and n[0] != "_"]
        return {"methods": [_describe(*pair) for pair in public], "models": link.models}
    inherited_llm.set(get_llm_client(job["model"]))
    owner, name = job["entry"].split(".")
    method = getattr(getattr(module, owner)(), name)
    result = method(**build_arguments(method, job["inputs"], link.ask))
    return await result if inspect.isawaitable(result) else result


async def serve(connection: socket.socket) -> None:
    link = Link(*await asyncio.open_connection(sock=connection, limit=MAX_MESSAGE_BYTES))
    await link.tell(pid=os.getpid())
    job = json.loads(await link.reader.readline())
    os.chdir(Path(job["file"]).parent)
    confine(Path.cwd())
    transport.use(link)
    listening = asyncio.create_task(link.listen())
    try:
        await link.tell(kind="done", answer=await _work(job, link))
    except Exception:
        await link.tell(kind="done", error=traceback.format_exc())
    listening.cancel()
