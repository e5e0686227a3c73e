"""The self-test at the start, and what is left at the end."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.rollout.sandbox.grants import make_policy
from nooa_opt.rollout.sandbox.selftest import check_sandbox
from nooa_opt.rollout.worker import macos
from nooa_opt.rollout.worker.paths import survey
from nooa_opt.rollout.worker.policy import Start
from nooa_opt.settings import Settings
from tests.support.workers import agent, alive, eventually, run, workers_for, write

TELLS = """
    child = subprocess.Popen(["sleep", "99"], start_new_session=True)
    await self.llm.acall([{"role": "user", "content": f"{os.getcwd()} {os.getppid()} {os.getpid()} {child.pid}"}])
"""
OPTIMIZER = f"""
import asyncio
from tests.support.workers import agent, run, workers_for

async def model(request):
    print(request["messages"][0]["content"], flush=True)
    await asyncio.sleep(99)

async def main():
    async with workers_for(allow_exec=True) as workers:
        await run(workers, agent({TELLS!r}), model=model)

asyncio.run(main())
"""


async def test_each_probe_holds_when_confined_and_fails_when_not():
    held = await check_sandbox(Settings(agent="agent.py"))
    assert len(held) >= 9 and all(held.values())
    assert not any((await check_sandbox(Settings(agent="agent.py", no_sandbox=True))).values())


async def test_a_sandbox_that_does_not_hold_is_refused(monkeypatch, tmp_path):
    write({"site/sitecustomize.py": "import landlockpy\nlandlockpy.Ruleset.restrict = lambda self: None"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    with pytest.raises(BadInput, match=r"(?s)could read a file outside.*--no-sandbox"):
        async with workers_for():
            pass


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_the_optimizer(pytestconfig, death):
    variables = os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}
    with subprocess.Popen([sys.executable, "-c", OPTIMIZER], stdout=subprocess.PIPE, env=variables) as optimizer:
        folder, *pids = optimizer.stdout.readline().decode().split()
        assert all(alive(int(pid)) for pid in pids)
        optimizer.send_signal(death)
    eventually(lambda: not any(alive(int(pid)) for pid in pids))
    assert not Path(folder).parent.exists()


async def test_losing_the_fork_server_stops_the_run_and_is_not_scored():
    pids = []

    async def model(request):
        pids.extend(map(int, request["messages"][0]["content"].split()))
        os.kill(pids[0], signal.SIGKILL)
        await asyncio.sleep(99)

    body = """await self.llm.acall([{"role": "user", "content": f"{os.getppid()} {os.getpid()}"}])"""
    async with workers_for() as workers:
        for _ in range(2):
            with pytest.raises(RunStopped, match="fork server"):
                await run(workers, agent(body), model=model)
    eventually(lambda: not alive(pids[1]))


def test_the_macos_profile_closes_answers_after_opening_their_folder(tmp_path):
    write({'say "hi"/suite.csv': "dummy"})
    policy = make_policy(Settings(agent="agent.py", allow_read=('say "hi"',)), ['say "hi"/suite.csv'])
    home = tmp_path / "home"
    profile = macos.Confinement(policy, survey(policy, home), home).profile(Start(str(home / "one")))
    order = [f'"{tmp_path}/say \\"hi\\""', "(deny file-read-data", 'suite.csv"', f'(subpath "{home}/one")']
    assert sorted(order, key=profile.index) == order
    assert "network" not in profile and "process-fork" not in profile


@pytest.mark.parametrize(("version", "broken"), [(3, []), (2, ["truncate a file outside"])])
async def test_on_older_landlock_the_self_test_tells_what_holds(monkeypatch, tmp_path, version, broken):
    patch = f"import landlockpy\nlandlockpy.abi_version = landlockpy._syscall.abi_version = lambda: {version}"
    write({"site/sitecustomize.py": patch})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert [name for name, held in (await check_sandbox(Settings(agent="agent.py"))).items() if not held] == broken
