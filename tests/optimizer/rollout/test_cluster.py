import asyncio

import psutil
import pytest

from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.rollout.cluster import coordinator, node
from nooa_opt.rollout.cluster.reruns import rerun_if_lost
from nooa_opt.rollout.sandbox.grants import make_policy
from nooa_opt.rollout.sandbox.process import HostLost
from nooa_opt.rollout.workers import Job
from nooa_opt.settings import Settings
from tests.support.cluster import cluster, tls_variables
from tests.support.workers import ASKS, agent, alive, eventually, fine, run, says, workers_for, write

distributed = pytest.importorskip("distributed")

TWO_CALLS = """
    say = lambda text: self.llm.acall([{{"role": "user", "content": text}}])
    return [(await say(f"{0} {{turn}}")).content for turn in ("first", "second")]
"""


async def test_killing_a_machine_loses_no_result_and_repeats_no_call(tmp_path, monkeypatch):
    monkeypatch.setattr(coordinator, "CONNECT_SECONDS", 3)
    calls, killed = [], asyncio.Event()

    async def model(request):
        calls.append(text := request["messages"][0]["content"])
        if "second" in text:
            await killed.wait()
        return says(text.upper())

    write({"answers.csv": "dummy"})
    with cluster(tmp_path) as dask:
        async with workers_for(cluster=dask.address) as workers:
            assert [method.name for method in (await workers.describe(ASKS)).methods] == ["Probe.run"]
            assert (await run(workers, agent(f"open({str(tmp_path / 'answers.csv')!r})"))).denied
            assert (await workers.command(["echo", "here"], folder=".", timeout=60)).output == "here\n"

            running = asyncio.gather(*(run(workers, agent(TWO_CALLS.format(n)), model=model) for n in range(6)))
            await asyncio.to_thread(eventually, lambda: len(calls) == 12)
            families = [psutil.Process(worker.pid).children(recursive=True) for worker in dask.workers]
            assert [len(family) for family in families] == [4, 4]  # a fork server and three rollouts on each
            dask.workers[0].kill()
            await asyncio.to_thread(eventually, lambda: not any(alive(process.pid) for process in families[0]))
            killed.set()
            assert [result.answer for result in await running] == [[f"{n} FIRST", f"{n} SECOND"] for n in range(6)]
            assert len(calls) == 12

            dask.scheduler.kill()
            with pytest.raises(RunStopped, match="lost"):
                await run(workers, ASKS, model=fine)


async def test_with_tls_only_a_holder_of_the_certificate_gets_in(tmp_path, monkeypatch):
    import dask

    for name, file in tls_variables(tmp_path).items():
        monkeypatch.setenv(name, file)
    write({"prompts/a.md": "a"})
    with cluster(tmp_path, 1, "tls") as running:
        with dask.config.set(dask.config.merge(dask.config.config, dask.config.collect_env())):
            async with workers_for(cluster=running.address, allow_net=True, edit=("prompts",)) as workers:
                job = Job(
                    agent("return open('prompts/a.md').read()"), "Probe.run", {}, "m", files={"prompts/a.md": "b"}
                )
                assert (await workers.run(job, {}, lambda: 0.0)).answer == "b"
                assert (await run(workers, ASKS, model=fine)).answer == "fine"
        with pytest.raises(BadInput, match="tls settings"):
            async with workers_for(cluster=running.address):
                pass


@pytest.mark.parametrize(
    "options", [{"cluster": "tcp://scheduler.invalid:8786"}, {"cluster": "127.0.0.1:8786", "allow_net": True}]
)
async def test_a_cluster_that_others_could_reach_must_use_tls(monkeypatch, options):
    monkeypatch.delattr(distributed, "Client")  # Nothing may be dialled, even if the check is broken.
    with pytest.raises(BadInput, match="must use TLS"):
        async with workers_for(**options):
            pass


async def test_a_machine_serves_only_its_token_and_cleans_up_after_a_silent_coordinator(monkeypatch):
    monkeypatch.setattr(node, "LEASE_SECONDS", 0.1)
    before = set(psutil.Process().children())
    assert await node.serve("token", "start", make_policy(Settings(agent="agent.py"), ())) is None
    assert isinstance(await node.serve("other", "open", 0, [], b"{}\n"), HostLost)
    (server,) = set(psutil.Process().children()) - before
    await asyncio.to_thread(eventually, lambda: not alive(server.pid))
    assert isinstance(await node.serve("token", "renew"), HostLost)


@pytest.mark.parametrize(("again", "done"), [("aab", "aab"), ("ab", None)])
async def test_a_rerun_repeats_no_action_and_never_acts_on_a_stale_environment(again, done):
    acted, scripts = [], iter(["aa", again])

    async def act(action):
        acted.append(action)
        return len(acted)

    async def attempt(handlers):
        script = next(scripts)
        replies = [await handlers["action"](action) for action in script]
        if script == "aa":
            raise HostLost
        return replies

    if done:
        assert await rerun_if_lost(attempt, {"action": act}) == [1, 2, 3] and "".join(acted) == done
    else:
        with pytest.raises(RunStopped, match="cannot safely be repeated"):
            await rerun_if_lost(attempt, {"action": act})
