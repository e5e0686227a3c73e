"""Ways to load, bind and run users' suites in the test's own process."""

import textwrap
from pathlib import Path

from pydantic import TypeAdapter

from nooa_opt.progress import Progress
from nooa_opt.search.evaluate import evaluate
from nooa_opt.settings import Settings
from nooa_tasks import Signature
from nooa_tasks.binding.fit import bind
from nooa_tasks.loading.catalogue import load_suite


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return name


def schema(annotation):
    return TypeAdapter(annotation).json_schema()


def method(returns=str, name="run", optional=(), **parameters):
    schemas = {key: schema(hint) for key, hint in (parameters or {"text": str}).items()}
    return Signature("A", name, schemas, tuple(key for key in schemas if key not in optional), schema(returns))


def bound(name, returns=str, *, optional=(), comparison=None, **parameters):
    return bind(load_suite(name), [method(returns, optional=optional, **parameters)], None, comparison)[0]


def pairs(suite):
    return [(task.inputs, task.expected) for task in suite.tasks]


def agent(signature, body, head=""):
    """Writes an agent that calls no model."""
    body = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
    return write("agent.py", f"import nooa\n{head}\nclass A(nooa.Agent):\n    async def run{signature}:\n{body}\n")


def settings_for(suite, server=None, agent="agent.py", **options):
    """With no server, the agent must call no model: the address is one that is never asked."""
    return Settings(
        agent=str(agent),
        suite=suite,
        model=("openai/task",),
        reflector="openai/reflector",
        api_base=server.url if server else "http://127.0.0.1:1/v1",
        **{"price": ("openai/task=1,4", "openai/reflector=1,4")} | options,
    )


async def rollouts(suite, server=None, **options):
    return (await evaluate(settings_for(suite, server, **options), Progress()))[0]
