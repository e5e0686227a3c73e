"""Waits for a coroutine, whether or not this thread already runs a loop."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    if not _loop_is_running():
        return asyncio.run(work)
    # A notebook's loop is busy with this very cell, so the work gets a thread and a loop of its own.
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    async def outcome() -> T:
        return await task

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(outcome())

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(run).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)  # or it would go on spending after the cell has stopped
            raise


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
