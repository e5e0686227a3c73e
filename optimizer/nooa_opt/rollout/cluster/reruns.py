"""Starts a rollout again when its machine is lost, without doing anything for it twice."""

import asyncio
import functools
import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic_core import to_json

from nooa_opt.errors import RunStopped
from nooa_opt.rollout.sandbox.conversation import Done, Handler
from nooa_opt.rollout.sandbox.process import HostLost

ATTEMPTS = 4


async def rerun_if_lost(
    attempt: Callable[[Mapping[str, Handler]], Awaitable[Done]], handlers: Mapping[str, Handler]
) -> Done:
    """A later attempt gets the replies made for an earlier one, even those that were still on their way."""
    replies: dict[tuple[str, bytes, int], asyncio.Future[Any]] = {}
    asked: Counter[tuple[str, bytes]] = Counter()
    unclaimed: set[tuple[str, bytes, int]] = set()  # the earlier attempts' actions that this one has yet to repeat

    async def answer(kind: str, body: Any) -> Any:
        request = kind, hashlib.sha256(to_json(body)).digest()
        asked[request] += 1
        key = *request, asked[request]
        if key not in replies:
            if kind != "model" and unclaimed:
                raise RunStopped("A machine was lost during a rollout, whose actions cannot safely be repeated.")
            replies[key] = asyncio.ensure_future(handlers[kind](body))
        unclaimed.discard(key)
        return await asyncio.shield(replies[key])

    # Permission to call a marked tool must never be given twice, and that handler does its own replaying.
    remembering = dict(handlers)
    remembering.update({kind: functools.partial(answer, kind) for kind in handlers if kind != "tool"})
    try:
        for _ in range(ATTEMPTS - 1):
            try:
                return await attempt(remembering)
            except HostLost:
                asked.clear()
                unclaimed.update(key for key in replies if key[0] != "model")
        return await attempt(remembering)
    finally:
        for reply in replies.values():
            reply.cancel()
        await asyncio.gather(*replies.values(), return_exceptions=True)
