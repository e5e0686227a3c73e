import contextlib

import pytest_asyncio

from tests.support.workers import workers_for


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def workers(tmp_path_factory):
    """Default settings, shared by a module's tests."""
    with contextlib.chdir(tmp_path_factory.mktemp("project")):
        made = workers_for(memory_mb=400)
    async with made:
        yield made
