"""Writes what an agent did in the Agent Trajectory Interchange Format, which tools for training and evaluation read."""

import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nooa.agent import Agent, on_creation
from nooa.call import LLMCallContext
from nooa.common.private_files import write_private
from nooa.common.redact import redactor
from nooa.events import Event, LLMOutput, ToolCallEvent
from nooa.frames import current_call_id
from nooa.results.replies import text_of
from nooa.state.hooks import AgentCallContext, Proceed
from nooa.tracing.spans import is_suppressed
from nooa.tracing.values import redacted

__all__ = ["SCHEMA_VERSION", "Recorder", "atif_scope", "disable_atif", "enable_atif"]

SCHEMA_VERSION = "ATIF-v1.7"

Step = dict[str, Any]
Place = str | os.PathLike[str] | None


def enable_atif(*, output_dir: Place = None, agent_version: str = "0.0.0") -> None:
    """Record every agent that is made from now on, in `output_dir/<class>/<session>.json`."""
    folder = _folder(output_dir)
    on_creation["atif"] = lambda agent: Recorder(agent, folder=folder, agent_version=agent_version)


def disable_atif() -> None:
    on_creation.pop("atif", None)


@asynccontextmanager
async def atif_scope(agent: Agent, **settings: Any) -> AsyncIterator["Recorder"]:
    """Record one agent for the length of a block. `settings` are those of Recorder."""
    recorder = Recorder(agent, **settings)
    try:
        yield recorder
    finally:
        recorder.stop()


def _folder(given: Place) -> Path:
    return Path(given or os.environ.get("ATIF_OUTPUT_DIR") or "logs/atif").absolute()


class Recorder:
    """The file at `path` is written anew as each outermost call of the agent ends."""

    def __init__(
        self,
        agent: Agent,
        *,
        path: Place = None,
        folder: Place = None,
        session_id: str | None = None,
        agent_name: str | None = None,
        agent_version: str = "0.0.0",
    ) -> None:
        self._session = session_id or f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{os.urandom(4).hex()}"
        self._about = {"name": agent_name or type(agent).__name__, "version": agent_version}
        self.path = Path(path).absolute() if path else _folder(folder) / type(agent).__name__ / f"{self._session}.json"
        self._steps: list[Step] = []
        self._system_prompt = None
        # By call, since calls may run inside and beside each other.
        self._tasks: dict[str | None, Step] = {}
        self._replies: dict[str | None, Step] = {}
        hooks, manager = ExitStack(), agent.event_manager
        hooks.callback(manager.on("*", self._on_event))
        hooks.callback(manager.intercept("llm_call", self._around_request))
        hooks.callback(manager.intercept("agent_call", self._around_call))
        self.stop = hooks.close

    def trajectory(self) -> dict[str, Any]:
        steps: list[Step] = [{"step_id": number} | step for number, step in enumerate(self._steps, 1)]
        totals = {
            f"total_{name}": sum(step.get("metrics", {}).get(name) or 0 for step in steps)
            for name in ("prompt_tokens", "completion_tokens", "cached_tokens")
        }
        head = {"schema_version": SCHEMA_VERSION, "session_id": self._session, "agent": self._about}
        return head | {"steps": redacted(steps, "", redactor()), "final_metrics": totals | {"total_steps": len(steps)}}

    def _add(self, source: str, message: str, **fields: Any) -> Step:
        self._steps.append({"timestamp": datetime.now(UTC).isoformat(), "source": source, "message": message} | fields)
        return self._steps[-1]

    def _on_event(self, event: Event) -> None:
        if is_suppressed.get():
            return
        reply = self._replies.get(event.call_id)
        if isinstance(event, ToolCallEvent) and reply:
            arguments = event.arguments or {}
            use = {"tool_call_id": event.tool_call_id, "function_name": event.name, "arguments": arguments}
            reply.setdefault("tool_calls", []).append(use)
        elif event.tool_call_id and reply:
            result = {"source_call_id": event.tool_call_id, "content": event.text}
            reply.setdefault("observation", {"results": []})["results"].append(result)
        elif not isinstance(event, LLMOutput):
            self._tasks.setdefault(event.call_id, self._add("user", event.text))

    async def _around_request(self, request: LLMCallContext, proceed: Proceed[LLMCallContext]) -> LLMCallContext:
        if is_suppressed.get():
            return await proceed(request)
        first = request.messages[0]
        if first["role"] == "system" and first["content"] != self._system_prompt:
            self._system_prompt = first["content"]
            system = self._add("system", first["content"])
            if (task := self._tasks.get(current_call_id())) and current_call_id() not in self._replies:
                self._steps.insert(self._steps.index(task), self._steps.pop())
                system["timestamp"] = task["timestamp"]
        request = await proceed(request)
        if response := request.response:
            usage = response.usage or {}
            metrics = {name: usage.get(name) for name in ("prompt_tokens", "completion_tokens")}
            metrics["cached_tokens"] = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
            fields = {"model_name": request.llm.model, "reasoning_content": response.reasoning, "metrics": metrics}
            self._replies[current_call_id()] = self._add("agent", text_of(response), **fields)
        return request

    async def _around_call(self, call: AgentCallContext, proceed: Proceed[AgentCallContext]) -> AgentCallContext:
        try:
            return await proceed(call)
        finally:
            self._tasks.pop(current_call_id(), None)
            self._replies.pop(current_call_id(), None)
            if call.outermost and self._steps:
                self._write()

    def _write(self) -> None:
        try:
            write_private(self.path, json.dumps(self.trajectory(), indent=1), "wb")
        except OSError as error:  # the caller has paid for its result, and must still get it
            logging.getLogger("nooa").error("A trajectory was not written: %s", error)
