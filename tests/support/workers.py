"""Small agents, and ways to run them in real workers."""

import textwrap
import time
from pathlib import Path

import psutil

from nooa_opt.rollout.workers import Job, Workers
from nooa_opt.settings import Settings

ASKS = '''
from nooa import Agent, PredictStrategy, strategy

class Probe(Agent):
    """You answer."""

    @strategy(PredictStrategy())
    async def run(self, question: str = "why") -> str:
        """Answer the question."""
        ...
'''


def agent(body, head=""):
    """A file whose entry, Probe.run, has this body."""
    body = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
    imports = "import asyncio, ctypes, os, socket, subprocess, sys, time\nfrom pathlib import Path\nimport nooa"
    return f"{imports}\n{head}\nclass Probe(nooa.Agent):\n    async def run(self):\n{body}\n"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def workers_for(seed=ASKS, private=(), file="agent.py", **options):
    write({file: seed})
    return Workers(Settings(agent=file, **options), private)


async def run(workers, source, waited=lambda: 0.0, inputs=None, **handlers):
    return await workers.run(Job(source, "Probe.run", inputs or {}, "openai/task"), handlers, waited)


def says(text):
    return {"message": {"role": "assistant", "content": text}, "finish_reason": "stop", "usage": None}


async def fine(request):
    return says('{"value": "fine"}')


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(condition):
    """The test's own timeout ends the wait."""
    while not condition():
        time.sleep(0.02)
