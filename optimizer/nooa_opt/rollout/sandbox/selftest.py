"""Proves that confinement holds on this machine, by having a real worker try to break it."""

import contextlib
import os
import socket
import tempfile
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.rollout.sandbox.conversation import Conversation
from nooa_opt.rollout.sandbox.grants import make_policy
from nooa_opt.rollout.sandbox.host import Host
from nooa_opt.settings import Settings

_SECONDS = 60


async def check_sandbox(settings: Settings) -> dict[str, bool]:
    """Each thing that a worker should be unable to do under these settings, and whether it was denied."""
    async with contextlib.aclosing(Host(make_policy(settings, ()))) as host:
        await host.start()
        return await probe(host)


async def probe(host: Host) -> dict[str, bool]:
    with tempfile.TemporaryDirectory(dir=host.home) as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        outside = Path(folder, "dummy")
        outside.write_text("dummy")
        order = {"outside": str(outside), "port": listener.getsockname()[1], "optimizer": os.getpid()}
        done = await Conversation(await host.open(), {}, lambda: 0.0).hold(order, _SECONDS)
    if done.error:
        raise _refusal(f"{done.error} {done.output}".strip())
    policy = host.policy
    granted = {"open a connection": policy.net, "send a datagram": policy.net, "start a process": policy.programs}
    return {attempt: held for attempt, held in done.answer.items() if not granted.get(attempt)}


async def insist_on_confinement(host: Host) -> None:
    if host.policy.confined and (failed := [attempt for attempt, held in (await probe(host)).items() if not held]):
        raise _refusal(f"A worker could {', '.join(failed)}.")


def _refusal(why: str) -> BadInput:
    return BadInput(
        f"The sandbox failed its self-test. {why}\nIt needs Linux 6.2 or later with Landlock on, or macOS. "
        "--no-sandbox runs model-written code with all of your rights."
    )
