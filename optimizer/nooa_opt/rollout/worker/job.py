"""One confined worker's life: load the candidate, and describe it or run it on one task."""

import asyncio
import contextlib
import inspect
import os
import pkgutil
import socket
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from nooa_opt.rollout.worker import describe, failures, probes, runtimes, tool_use, warm
from nooa_opt.rollout.worker.arguments import build_arguments
from nooa_opt.rollout.worker.denials import Denials
from nooa_opt.rollout.worker.hosts import connect_through_gateway
from nooa_opt.rollout.worker.link import Link
from nooa_opt.rollout.worker.loader import Sources
from nooa_opt.rollout.worker.lookups import Lookups
from nooa_opt.rollout.worker.marked import MarkedTools
from nooa_opt.rollout.worker.policy import Policy, Start

_GUARD = 'The file calls a model as it is imported. Move that line under `if __name__ == "__main__":`.'


def serve(policy: Policy, sources: Sources, private: set[Path], start: Start) -> NoReturn:
    """The link is on standard input."""
    link = Link(socket.socket(fileno=os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    lookups = Lookups(lambda: sources.files, policy.project, start.tree)
    denials, worker, loaded = Denials(policy, sources, private, lookups, start.tree), os.getpid(), set(sys.modules)

    def finish(result: dict[str, Any]) -> NoReturn:
        if os.getpid() == worker:  # A fork of the candidate's has no answer to give.
            imported = warm.worth_preloading(sys.modules.keys() - loaded)
            used = {name: count for name, count in tool_use.counts().items() if name != link.order.get("entry")}
            link.tell("done", result | {"imported": imported, "misses": lookups.misses, "tools_used": used})
        os._exit(0)

    def end_if_denied(request: dict[str, Any]) -> None:
        if denial := denials.shown_in(request):
            finish({"error": f"One of the agent's tools failed. {denial}", "denied": True})

    try:
        if "outside" in link.order:
            finish({"answer": probes.run(**link.order)})
        sources.enter(start)
        if policy.confined:
            denials.watch()
            runtimes.connect().broker.check = end_if_denied
        if policy.hosts:
            connect_through_gateway(policy.hosts, denials.refuse_host)
        tool_use.count_users_functions()
        marked = MarkedTools(policy, link, denials, lookups)
        marked.install()
        if link.order.get("seed"):
            lookups.watch_variables()
            if policy.confined:
                lookups.watch_files()
        answer = _work(policy, sources, link)
        if "entry" not in link.order:
            marked.check_stand_ins()
        finish({"answer": answer})
    except BaseException as error:
        finish(failures.report(error, sources, denials, policy))


def _work(policy: Policy, sources: Sources, link: Link) -> Any:
    _settle(policy)
    if link.order.get("bare"):
        return len(build_arguments(lambda: None, link.order["inputs"], link))
    runtime = runtimes.connect()
    broker = runtime.broker
    broker.link, broker.loading = link, True
    default = runtime.default_to(link.order["model"])
    broker.named.clear()
    try:
        module = sources.load(link.order["source"])
    except runtimes.CalledAtImport as error:
        raise RuntimeError(_GUARD).with_traceback(error.__traceback__) from None
    # The loop is never closed: the process ends first, and so does not wait for what the candidate left running.
    loop = asyncio.new_event_loop()
    if "entry" not in link.order:  # The file is only to be described.
        found = _describe_built(policy, default) if policy.factory else _describe(module, default)
        return loop.run_until_complete(found) | {"models": list(dict.fromkeys(broker.named))}
    broker.loading = False
    method, arguments = loop.run_until_complete(_prepare(policy, module, default, link))
    if isinstance(runtime, runtimes.OurRuntime):
        tool_use.count_runtimes_tools()
    tool_use.used.clear()  # Building the agent is no use of its tools.
    while True:
        answer = _call(method, arguments)  # outside the loop, since a plain method may run one of its own
        answer = loop.run_until_complete(answer) if inspect.isawaitable(answer) else answer
        if not link.order["conversation"] or not (turn := loop.run_until_complete(link("turn", answer))):
            return answer
        given = loop.run_until_complete(_arguments(method, turn["inputs"], link))
        arguments = arguments | given if turn["keep"] else given


def _call(method: Any, arguments: dict[str, Any]) -> Any:
    unnamed = [x for x in inspect.signature(method).parameters.values() if x.kind is x.POSITIONAL_ONLY]
    named = dict(arguments)
    values = [named.pop(x.name, x.default) for x in unnamed]
    return method(*values, **named)


def _settle(policy: Policy) -> None:
    tempfile.tempdir, sys.argv = None, [policy.agent_file]
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()  # Or every fork would draw the same numbers.


def _construct(agent: type, default: Any) -> Any:
    return agent(llm=default) if "llm" in describe.needs(agent) else agent()


async def _describe(module: ModuleType, default: Any) -> dict[str, Any]:
    agents = describe.agents_in(module)
    needy = {name: needs for name, agent in agents.items() if (needs := sorted({*describe.needs(agent)} - {"llm"}))}
    usable = [agent for name, agent in agents.items() if name not in needy]
    for agent in usable:
        # A constructor may name a model. If it fails, and the class is the entry's, the first rollout says how.
        with contextlib.suppress(Exception, runtimes.CalledAtImport):
            _construct(agent, default)
    return describe.described(usable, needy)


async def _build(factory: str, default: Any) -> Any:
    build = pkgutil.resolve_name(factory)
    llm = inspect.signature(build).parameters.get("llm")

    async def built(**given: Any) -> Any:
        made = build(**given)
        return await made if inspect.isawaitable(made) else made

    if llm and llm.default is not llm.empty:  # Its own choice of client comes first, as that is what production gets.
        with contextlib.suppress(ValueError):  # It found no model.
            return await built()
    return await (built(llm=default) if llm else built())


async def _describe_built(policy: Policy, default: Any) -> dict[str, Any]:
    assert policy.factory
    try:
        pkgutil.resolve_name(policy.factory)
    except (ImportError, AttributeError) as error:
        error.add_note(f"So --factory {policy.factory} cannot be loaded.")
        raise
    try:
        made = await _build(policy.factory, default)
    except runtimes.CalledAtImport as error:
        raise RuntimeError("The --factory function calls a model. It may only build the agent.") from error
    entry = sys.modules[policy.agent_module]
    for kind in type(made).__mro__:
        module = sys.modules.get(kind.__module__)
        if getattr(module, "__file__", None) == entry.__file__ and kind.__name__ in describe.agents_in(entry):
            return describe.described([kind], {})
    raise TypeError(f"--factory {policy.factory} gives a {type(made).__name__}, not an agent that this file defines.")


async def _prepare(policy: Policy, module: ModuleType, default: Any, link: Link) -> tuple[Any, dict[str, Any]]:
    owner, name = link.order["entry"].split(".")
    agent = await _build(policy.factory, default) if policy.factory else _construct(getattr(module, owner), default)
    method = getattr(agent, name)
    return method, await _arguments(method, link.order["inputs"], link)


async def _arguments(method: Any, inputs: dict[str, Any], link: Link) -> dict[str, Any]:
    """A live input may need a running loop."""
    return build_arguments(method, inputs, link)
