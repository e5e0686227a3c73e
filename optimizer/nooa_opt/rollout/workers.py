"""Runs candidates and programs in confined processes. Candidate code never runs in the optimizer's own."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from nooa.common.chat import CHAT_FIELDS
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.rollout.cluster.coordinator import Cluster
from nooa_opt.rollout.cluster.reruns import rerun_if_lost
from nooa_opt.rollout.sandbox.conversation import Conversation, Done, Handler
from nooa_opt.rollout.sandbox.grants import read_project
from nooa_opt.rollout.sandbox.host import Host
from nooa_opt.rollout.sandbox.needs import Needs
from nooa_opt.rollout.sandbox.process import Completed, HostLost
from nooa_opt.rollout.sandbox.selftest import insist_on_confinement
from nooa_opt.rollout.worker.warm import worth_preloading
from nooa_opt.settings import Settings
from nooa_tasks import Signature

__all__ = ["Completed", "Description", "Handler", "Job", "Result", "Workers"]

_FIELDS = sorted(CHAT_FIELDS | {"client_type", "extra_body"})  # of a request, but not its route or its key
_LOAD_SECONDS = 60  # A short --timeout is meant for rollouts, and should not make a slow import look like a bad file.


@dataclass(frozen=True)
class Job:
    source: str
    entry: str
    inputs: dict[str, Any]
    model: str  # for agents that name none
    toolless: tuple[str, ...] = ()  # the names under which a model that cannot call tools is served
    seed: bool = False  # it is the user's own agent, so whatever the sandbox hides from it is noted
    files: Mapping[str, str] = field(default_factory=dict)  # an editable file that it lacks has the seed's text
    conversation: bool = False  # after each answer, the worker asks for the next turn
    bare: bool = False  # only the inputs are built, and no agent


@dataclass(frozen=True)
class Result:
    answer: Any = None
    error: str | None = None
    output: str = ""
    denied: bool = False  # the error is the sandbox's doing, and names the option that would lift it
    limited: bool = False  # the error is that of one of our limits, or of running in our interpreter
    needs: Sequence[str] = ()  # for a seed, the options without which it acted otherwise than outside the sandbox
    tools_used: dict[str, int] = field(default_factory=dict)


class Description(BaseModel, frozen=True):
    methods: list[Signature]
    models: list[str]  # those that the file makes clients for, as it loads or in its agents' constructors
    needy: dict[str, list[str]]  # the agents that cannot be made, with the arguments that they lack
    has_recipes: bool = True  # NVIDIA's runtime lacks `nooa.recipes`
    needs: list[str] = []  # the options without which it loaded otherwise than outside the sandbox


class Workers:
    def __init__(self, settings: Settings, private_paths: Sequence[str]) -> None:
        self.settings = settings
        policy, self.edited, self._marks = read_project(settings, private_paths)
        self.policy = policy
        self._seed_files: Mapping[str, str] = self.edited.files
        self._host, self.needs = Host(policy), Needs(policy)
        self.mask = self._host.mask
        self._cluster = Cluster(settings.cluster, policy) if settings.cluster else None
        self._starting: asyncio.Task[None] | None = None
        self._imported: set[str] = set()

    async def __aenter__(self) -> "Workers":
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._host.aclose)
            if self._cluster:
                stack.push_async_callback(self._cluster.aclose)
            await (self._cluster.start() if self._cluster else self._start_here())
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def describe(self, source: str) -> Description:
        order = {"source": source, "model": "default", "toolless": [], "seed": True}
        done = await self._converse(order, {}, lambda: 0.0, max(self.settings.timeout, _LOAD_SECONDS))
        if done.error:
            needs = self.needs.of(done.misses)
            advice = f"\n{self.needs.advice(needs)}" if needs or done.denied else ""
            raise BadInput(f"{self.settings.agent} failed to load:\n{done.error}{advice}".rstrip())
        try:
            description = Description.model_validate(done.answer)
        except ValidationError as error:
            raise BadInput(f"{self.settings.agent} interferes with the worker that loads it.") from error
        wanted = (self.settings.entry or "").partition(".")[0]
        for name, needs in description.needy.items():
            if name == wanted or not description.methods:
                raise BadInput(
                    f"{name} cannot be created without arguments. Give its {', '.join(needs)} a default value, "
                    "or name a function that builds it with --factory module:function."
                )
        return description.model_copy(update={"needs": self.needs.of(done.misses)})

    async def run(self, job: Job, handlers: Mapping[str, Handler], waited: Callable[[], float]) -> Result:
        """`waited` gives the seconds so far that do not count against the timeout."""
        changes = self._changes(job.files)
        if not (job.seed or job.bare) and (objection := self.objection(job.source, job.files)):
            return Result(error=objection)
        done = await self._converse(vars(job) | {"files": None}, handlers, waited, self.settings.timeout, changes)
        needs = self.needs.of(done.misses) if job.seed else ()
        return Result(done.answer, done.error, done.output, done.denied, done.limited, needs, done.tools_used)

    def objection(self, source: str, files: Mapping[str, str]) -> str | None:
        """Why a rewrite may not be run at all."""
        if refused := [name for name in self._changes(files) if not self.edited.allows(name)]:
            return f"{refused[0]} may not be written. --edit names the files and folders that may."
        rewritten = {name: text for name, text in files.items() if self._seed_files.get(name) != text}
        return self._marks.objection(self._by_place(source, rewritten))

    def hold_to(self, source: str, files: Mapping[str, str]) -> None:
        """Names the seed, with which the marked tools of a rewrite are compared."""
        self._marks, self._seed_files = self._marks.with_seed(self._by_place(source, files)), files

    def _by_place(self, source: str, files: Mapping[str, str]) -> dict[str, str]:
        return {self.policy.agent_file: source} | {str(self.edited.project / x): text for x, text in files.items()}

    def _changes(self, files: Mapping[str, str]) -> dict[str, str]:
        return {name: text for name, text in files.items() if self.edited.files.get(name) != text}

    async def command(
        self,
        argv: Sequence[str | Path],
        *,
        folder: str | Path,
        read: Iterable[str | Path] = (),
        timeout: float,
        stdin: str | bytes | None = None,
    ) -> Completed:
        """Run a program in `folder`, the only place where it may write. It may start others, and has no network.

        It can read installed programs and libraries, and `read`, even where that is private.
        """
        given = stdin.encode() if isinstance(stdin, str) else stdin or b""
        readable = [Path(path).resolve() for path in read]
        if self._cluster:  # Programs need their folder, so they run here. Most runs start none.
            self._starting = self._starting or asyncio.create_task(self._start_here())
            await asyncio.shield(self._starting)
        with _stopping_if_lost():
            return await self._host.command(list(map(str, argv)), Path(folder).resolve(), readable, timeout, given)

    async def _start_here(self) -> None:
        await self._host.start()
        with _stopping_if_lost():
            await insist_on_confinement(self._host)

    async def _converse(
        self,
        order: dict[str, Any],
        handlers: Mapping[str, Handler],
        waited: Callable[[], float],
        timeout: float,
        changes: Mapping[str, str] = {},
    ) -> Done:
        async def attempt(handlers: Mapping[str, Handler]) -> Done:
            session = await (self._cluster or self._host).open(self._imported, changes)
            return await Conversation(session, handlers, waited).hold(order | {"fields": _FIELDS}, timeout)

        with _stopping_if_lost():
            done = await (rerun_if_lost(attempt, handlers) if self._cluster else attempt(handlers))
        self._imported.update(worth_preloading(done.imported))
        return done


@contextlib.contextmanager
def _stopping_if_lost() -> Iterator[None]:
    try:
        yield
    except HostLost as error:
        raise RunStopped(f"Rollouts cannot run: {error}.") from error
