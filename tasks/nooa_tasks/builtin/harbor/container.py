"""Runs a task in a container of its own, through the podman or docker command."""

import asyncio
import contextlib
import hashlib
import os
import resource
import shutil
import time
import uuid
from asyncio.subprocess import PIPE, STDOUT, Process
from pathlib import Path

from nooa_tasks.builtin.harbor.folders import Phase, TaskFolder
from nooa_tasks.builtin.harbor.places import Unverifiable
from nooa_tasks.services import Finished, Services
from nooa_tasks.suite import SuiteError

ENGINE_VARIABLE = "NOOA_OPT_CONTAINER_ENGINE"
LOGS = "/logs/verifier"
KEPT_BYTES = 25_000  # of each end of a command's output
PATIENCE = 120  # seconds for the engine's own work
GRACE = 5  # seconds that a command's leftover children may hold its output open
RESOURCE_CAP = 16_384  # open files, and processes
READY = "nooa-opt-ready"


def find_engine() -> str:
    names = [os.environ[ENGINE_VARIABLE]] if os.environ.get(ENGINE_VARIABLE) else ["podman", "docker"]
    if engine := next(filter(None, map(shutil.which, names)), None):
        return engine
    raise SuiteError(f"This task runs in a container. Install {' or '.join(names)}, or set {ENGINE_VARIABLE}.")


def _limit(kind: int) -> int:
    """Never more than this process may have. podman's default is, and then no container starts."""
    hard = resource.getrlimit(kind)[1]
    return RESOURCE_CAP if hard == resource.RLIM_INFINITY else min(hard, RESOURCE_CAP)


class Container:
    def __init__(self, folder: TaskFolder, services: Services) -> None:
        self._task, self._environment = folder, folder.config.environment
        self._online = self._environment.network == "public"
        if self._online and not services.allow_net:
            raise SuiteError(
                f"{folder.path} expects a network. Pass --allow-net, "
                'or set network_mode = "no-network" under [environment] in its task.toml.'
            )
        self._engine, self._name = find_engine(), f"nooa-opt-{uuid.uuid4().hex}"

    async def open(self) -> None:
        # The container lives while it waits on our pipe, so it ends with this process even after `kill -9`.
        keep_alive = ["sh", "-c", f"echo {READY}; read line"]
        self._keeper = await self._start("run", *self._options(), await self._image(), *keep_alive)
        assert self._keeper.stdout
        try:
            async with asyncio.timeout(self._environment.build_timeout_sec):
                await self._keeper.stdout.readuntil(READY.encode())
            await self._prepare()
        except asyncio.IncompleteReadError as error:
            await self.close()
            raise SuiteError(f"The container did not start: {error.partial.decode(errors='replace')}") from None
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        assert self._keeper.stdin
        self._keeper.stdin.close()
        await self._call("rm", "--force", self._name)
        await self._keeper.communicate()

    async def run(self, command: str, timeout: float, stdin: str) -> Finished:
        return await self._inside(command, self._task.config.agent, timeout, stdin)

    async def verify(self) -> Finished:
        cleared = await self._inside(f"rm -rf /tests {LOGS} && mkdir -p -m 777 {LOGS}", Phase(user=0))
        if cleared.returncode:
            raise Unverifiable(cleared.output)
        await self._require("cp", f"{self._task.path / 'tests'}/.", f"{self._name}:/tests")
        await self._inside("chmod -R a+rX /tests; chmod +x /tests/test.sh", Phase(user=0))
        verifier = self._task.config.verifier
        return await self._inside(f"VERIFIER_LOGS={LOGS} /tests/test.sh", verifier, verifier.timeout_sec)

    async def read_log(self, name: str) -> Finished:
        return await self._inside(f"cat {LOGS}/{name}", Phase(user=0))

    async def _image(self) -> str:
        if self._environment.docker_image:
            return self._environment.docker_image
        # The engine's layer cache makes this quick after the first time, and notices a changed file.
        tag = f"localhost/nooa-opt:{hashlib.sha256(bytes(self._task.path)).hexdigest()[:16]}"
        context = str(self._task.path / "environment")
        await self._require("build", "--tag", tag, context, timeout=self._environment.build_timeout_sec)
        return tag

    def _options(self) -> list[str]:
        wanted = self._environment
        options = {
            "name": self._name,
            "network": None if self._online else "none",
            "memory": f"{wanted.memory_mb}m" if wanted.memory_mb else wanted.memory,
            "cpus": wanted.cpus and min(wanted.cpus, os.cpu_count() or 1),
            "pids-limit": 4096,
            "workdir": wanted.workdir,
            "stop-signal": "KILL",
            # podman would hand over the host's proxy settings, which can hold a password.
            "http-proxy": "false" if Path(self._engine).name == "podman" and not self._online else None,
        }
        limits = {"nofile": _limit(resource.RLIMIT_NOFILE), "nproc": _limit(resource.RLIMIT_NPROC)}
        return [
            *(f"--{name}={value}" for name, value in options.items() if value),
            *(f"--ulimit={name}={limit}" for name, limit in limits.items()),
            *(f"--env={name}={value}" for name, value in wanted.env.items()),
            *("--rm", "--interactive", "--"),
        ]

    async def _prepare(self) -> None:
        """Checks that commands can run. With a ready-made image, the environment's files go to the working folder."""
        here = await self._inside("pwd", Phase())
        if here.returncode:
            raise SuiteError(f"The task's image needs bash and timeout: {here.output}")
        files = self._task.path / "environment"
        if files.is_dir() and not (files / "Dockerfile").exists():
            await self._require("cp", f"{files}/.", f"{self._name}:{here.output.splitlines()[-1]}")

    async def _inside(self, command: str, phase: Phase, timeout: float = PATIENCE, stdin: str = "") -> Finished:
        options = [f"--env={name}={value}" for name, value in phase.env.items()]
        options += [] if phase.user is None else [f"--user={phase.user}"]
        # Killing the engine's client would leave the command running, so the limit is kept inside.
        limited = ["timeout", "-s", "KILL", f"{timeout:f}", "bash", "-c", command]
        started = time.monotonic()
        ran = await self._call("exec", "-i", *options, self._name, *limited, timeout=timeout + GRACE, stdin=stdin)
        return ran._replace(timed_out=ran.returncode != 0 and time.monotonic() - started >= timeout)

    async def _require(self, *arguments: str, timeout: float = PATIENCE) -> None:
        ran = await self._call(*arguments, timeout=timeout)
        if ran.returncode:
            ended = "ran out of time" if ran.timed_out else "failed"
            raise SuiteError(f"`{self._engine} {arguments[0]}` {ended} for {self._task.path}: {ran.output[-2000:]}")

    async def _start(self, *arguments: str) -> Process:
        return await asyncio.create_subprocess_exec(self._engine, *arguments, stdin=PIPE, stdout=PIPE, stderr=STDOUT)

    async def _call(self, *arguments: str, timeout: float = PATIENCE, stdin: str = "") -> Finished:
        data, output, timed_out = stdin.encode(), bytearray(), False
        process = await self._start(*arguments)
        assert process.stdin and process.stdout
        process.stdin.write(data)
        process.stdin.close()
        try:
            async with asyncio.timeout(timeout):
                while chunk := await process.stdout.read(KEPT_BYTES):
                    output += chunk
                    if len(output) > 2 * KEPT_BYTES:
                        output[KEPT_BYTES:-KEPT_BYTES] = b"\n[... output cut ...]\n"
                await process.wait()
        except TimeoutError:
            timed_out = True
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        await process.stdout.read()
        return Finished(output.decode(errors="replace"), await process.wait(), timed_out)
