"""Measures what a rollout on a dask cluster costs the coordinator, kills a machine, and writes reports/cluster.md."""

import asyncio
import os
import time
from pathlib import Path
from types import SimpleNamespace

import distributed
import psutil
from bench_rollouts import MACHINE, Model, children_cpu, empty_project, fork_servers, own_cpu, publish, rollouts
from dask import config

from tests.support.cluster import cluster, tls_variables

COUNT, IN_FLIGHT = 300, 16


def cpu_seconds(dask: SimpleNamespace) -> dict[str, float]:
    servers = [server for worker in dask.workers for server in fork_servers(worker.pid)]
    return {
        "Coordinator": time.process_time(),
        "Scheduler": own_cpu(psutil.Process(dask.scheduler.pid)),
        "Dask workers": sum(own_cpu(psutil.Process(worker.pid)) for worker in dask.workers),
        "Fork servers and rollouts": sum(own_cpu(server) + children_cpu(server) for server in servers),
    }


async def measure(model: Model, dask: SimpleNamespace) -> tuple[dict[str, float], int, int]:
    """Milliseconds of CPU for a rollout. Then, with a machine killed, the rollouts done and the calls made."""
    async with rollouts(model, cluster=dask.address) as run:
        await run(IN_FLIGHT, IN_FLIGHT)
        before = cpu_seconds(dask)
        await run(COUNT, IN_FLIGHT)
        costs = {part: (seconds - before[part]) * 1000 / COUNT for part, seconds in cpu_seconds(dask).items()}

        calls, running = model.calls.value, asyncio.create_task(run(100, IN_FLIGHT))
        await model.hold(IN_FLIGHT)
        dask.workers[0].kill()
        model.open.set()
        return costs, len(await running), model.calls.value - calls


def on_cluster(model: Model, protocol: str) -> tuple[dict[str, float], int, int]:
    with empty_project() as folder:
        if protocol == "tls":
            os.environ.update(tls_variables(Path(folder)))
            config.refresh()
        with cluster(folder, protocol=protocol) as dask:
            return asyncio.run(measure(model, dask))


def main() -> None:
    model = Model()
    (plain, *_), (tls, done, calls) = on_cluster(model, "tcp"), on_cluster(model, "tls")
    limit = max(("Coordinator", "Scheduler"), key=tls.__getitem__)
    plain_rate, tls_rate = (1000 / costs["Coordinator"] for costs in (plain, tls))
    publish(
        "cluster.md",
        [
            "# Rollouts on a cluster",
            "",
            f"Scripted model, with a real dask {distributed.__version__} scheduler and two workers on loopback,",
            f"on {MACHINE}. Made by `python experiments/cluster.py`.",
            "",
            "| Milliseconds of CPU for a one-call rollout | TCP | TLS |",
            "|---|---|---|",
            *(f"| {part} | {plain[part]:.1f} | {tls[part]:.1f} |" for part in plain),
            "",
            "The coordinator and the scheduler each run one event loop, so each is limited to one core. The",
            "coordinator spends it on the broker, the journal and dask's calls: four for a rollout, and two for each",
            f"further model call. It would saturate at **{plain_rate:.0f} one-call rollouts a second** over TCP, and",
            f"{tls_rate:.0f} over TLS. With TLS the first limit is the {limit.lower()}'s, at {1000 / tls[limit]:.0f}.",
            f"These rates are worked out from the CPU time of {COUNT} rollouts, {IN_FLIGHT} at a time.",
            "They were not reached, since all the processes shared this machine's cores.",
            "",
            f"One of the two workers was then killed with {IN_FLIGHT} of 100 rollouts in flight:",
            f"**{done} rollouts** ended with the right answer, and the model got **{calls} requests**.",
        ],
    )


if __name__ == "__main__":
    main()
