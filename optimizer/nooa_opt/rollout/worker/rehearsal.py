"""An agent that the fork server runs before any worker, so that late imports and caches are done once for all."""

import asyncio
from typing import Any, Literal

from pydantic import BaseModel

from nooa import Agent, PredictStrategy, strategy
from nooa_opt.rollout.worker import runtimes
from nooa_opt.rollout.worker.arguments import build_arguments

ROUNDS = 10  # Python rewrites a function's bytecode over its first runs, and in a fork each write copies a page.


class Note(BaseModel):
    kind: Literal["one", "other"]
    counts: list[int]


class Rehearsal(Agent):
    """You rehearse."""

    @strategy(PredictStrategy())
    async def run(self, text: str) -> list[Note]:  # type: ignore[empty-body]
        """Say the line."""
        ...


class CannedLink:
    """Stands where a worker's link will."""

    def __init__(self) -> None:
        self.order: dict[str, Any] = {"toolless": [], "fields": []}

    async def __call__(self, kind: str, body: Any) -> Any:
        message = {"role": "assistant", "content": '{"value": [{"kind": "one", "counts": [1]}]}'}
        return {"message": message, "finish_reason": "stop", "usage": None}


def rehearse() -> None:
    from nooa.unifiedllm import get_llm_client

    broker, link = runtimes.connect().broker, CannedLink()
    broker.link, broker.loading = link, False  # type: ignore[assignment]
    for _ in range(ROUNDS):
        method = Rehearsal(llm=get_llm_client("openai/rehearsal")).run
        asyncio.run(method(**build_arguments(method, {"text": "line"}, link)))
