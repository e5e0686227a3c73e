"""A real dask scheduler and workers, each a process of its own, on loopback."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.support.workers import eventually, write


@contextlib.contextmanager
def cluster(folder, workers=2, protocol="tcp"):
    """Gives the scheduler's `address`, and the `scheduler` and `workers` processes. TLS is set by DASK_ variables."""
    file, started = Path(folder, "scheduler.json"), []
    shared = ["--scheduler-file", str(file), "--host", "127.0.0.1", "--protocol", protocol]
    shared += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    variables = {name: value for name, value in os.environ.items() if name.startswith("DASK_")}

    def start(role, *options):
        log = Path(folder, f"{role}{len(started)}.log")
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *shared, *options]
        with log.open("w") as output:
            started.append(subprocess.Popen(command, cwd=folder, env=variables, stdout=output, stderr=output))
        return log

    try:
        start("scheduler", "--port", "0")
        logs = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(workers)]
        eventually(lambda: all("Registered to" in log.read_text() for log in logs) or any(p.poll() for p in started))
        yield SimpleNamespace(
            address=json.loads(file.read_text())["address"], scheduler=started[0], workers=started[1:]
        )
    finally:
        for process in started:
            process.kill()
            process.wait()


def tls_variables(folder):
    """Dask's settings for a new self-signed certificate that every role shares."""
    from distributed import Security

    issued, pair = Security.temporary(), {"CERT": folder / "cert.pem", "KEY": folder / "key.pem"}
    write({pair["CERT"]: issued.tls_ca_file, pair["KEY"]: issued.tls_client_key})
    files = {f"{role}__{part}": pair[part] for role in ("SCHEDULER", "WORKER", "CLIENT") for part in pair}
    return {
        f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(file) for name, file in (files | {"CA_FILE": pair["CERT"]}).items()
    }
