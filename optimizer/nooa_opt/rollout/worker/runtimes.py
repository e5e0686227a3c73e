"""Sends a runtime's model calls to the broker, whether the interpreter's `nooa` is ours or NVIDIA's."""

import functools
import importlib
import importlib.util
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nooa_opt.rollout.worker.link import Link, Refused

_RANDOM_ID = re.compile(r"prefill_[0-9a-f]{8}")


class CalledAtImport(BaseException):
    """Not an Exception, so that neither a retry loop nor the file's own handler swallows it."""


class RemoteBroker:
    """The broker, as one worker sees it."""

    def __init__(self) -> None:
        self.link: Link
        self.named: list[str] = []
        self.loading = True
        self.check: Callable[[dict[str, Any]], None] = lambda request: None

    def announce(self, model: str) -> None:
        self.named.append(model)

    def calls_tools(self, model: str) -> bool:
        return model not in self.link.order["toolless"]

    async def send(self, request: dict[str, Any], caller: str = "") -> Any:
        if self.loading:
            raise CalledAtImport
        self.check(request)
        body = {name: request[name] for name in self.link.order["fields"] if request.get(name) is not None}
        return await self.link("model", body | {"caller": caller})


class OurRuntime:
    def __init__(self, broker: RemoteBroker) -> None:
        from nooa.frames import running_frames
        from nooa.unifiedllm import failures, transport

        def caller() -> str:
            owners = ((f"{type(x.agent).__name__}." * (x.agent is not None), x.method_name) for x in running_frames())
            return " > ".join(reversed([owner + method for owner, method in owners]))

        class Brokered(transport.Transport):
            announce, calls_tools = staticmethod(broker.announce), staticmethod(broker.calls_tools)
            runs_scripts = False

            async def send(self, request: dict[str, Any]) -> Any:
                try:
                    return await broker.send(request, caller())
                except Refused as error:
                    raise failures.ProviderError(str(error), error.kind) from None

        self.broker = broker
        transport.use(Brokered())

    def default_to(self, model: str) -> Any:
        """Make `model` serve the agents that name none, and give its client."""
        from nooa.unifiedllm import get_llm_client
        from nooa.unifiedllm.client import inherited_llm

        inherited_llm.set(client := get_llm_client(model))
        return client


class NvidiaRuntime:
    """That runtime has no place for a transport, so we stand in for the litellm function that it calls."""

    def __init__(self, broker: RemoteBroker) -> None:
        self.broker = broker
        self._ids: dict[str, str] = {}
        self._litellm = _untyped("litellm")
        self._litellm.acompletion = self._complete
        self._agent = _untyped("nooa.agent")
        self._agent._auto_tracing_attempted = True  # Or its first agent would look for a trace viewer.
        self._clients = _untyped("nooa.unifiedllm")
        make = self._clients.CompletionClient.__init__

        @functools.wraps(make)
        def announced(client: Any, *args: Any, **kwargs: Any) -> None:
            make(client, *args, **kwargs)
            broker.announce(client.model)

        self._clients.CompletionClient.__init__ = announced

    def default_to(self, model: str) -> Any:
        client, make = self._clients.get_llm_client(model), self._agent.Agent.__init__

        @functools.wraps(make)
        def with_default(agent: Any, *args: Any, **kwargs: Any) -> None:
            try:
                make(agent, *args, **kwargs)
            except ValueError:  # It found no model.
                if args or "llm" in kwargs:
                    raise
                make(agent, llm=client, **kwargs)

        self._agent.Agent.__init__ = with_default
        return client

    def _steady_id(self, found: re.Match[str]) -> str:
        """With random ids in them, no two requests would be the same, and none could be replayed."""
        return self._ids.setdefault(found[0], f"prefill_{len(self._ids):08x}")

    async def _complete(self, **request: Any) -> Any:
        if isinstance(shape := request.get("response_format"), type):
            request["response_format"] = self._litellm.utils.type_to_response_format_param(shape)
        request["messages"] = json.loads(_RANDOM_ID.sub(self._steady_id, json.dumps(request["messages"])))
        try:
            reply = await self.broker.send(request)
        except Refused as error:
            overflow = error.kind == "context_overflow"
            kind = self._litellm.ContextWindowExceededError if overflow else self._litellm.BadRequestError
            raise kind(str(error), model=request["model"], llm_provider="") from None
        choice = {"index": 0, "message": reply["message"], "finish_reason": reply["finish_reason"]}
        return self._litellm.ModelResponse(model=request["model"], choices=[choice], usage=reply["usage"])


def _untyped(module: str) -> Any:
    return importlib.import_module(module)


@functools.cache
def connect() -> OurRuntime | NvidiaRuntime:
    """Done once, in the fork server. Each worker then gives the runtime's `broker` its link."""
    spec: Any = importlib.util.find_spec("nooa")
    ours = Path(spec.origin).with_name("local").joinpath("weights.py").exists()
    return OurRuntime(RemoteBroker()) if ours else NvidiaRuntime(RemoteBroker())
