import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from hypothesis import settings

from nooa.unifiedllm import quirks
from tests.support.model_server import ModelServer

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder_and_dummy_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NOOA_MEMORY_EMBEDDING", "none")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key-for-tests")


@pytest.fixture(autouse=True)
def _own_imports(tmp_path, monkeypatch):
    """Suites and scorers are imported into this process, and two tests may give their modules the same name."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture(autouse=True)
def _no_learnt_quirks(monkeypatch):
    """A test's server may get the port of an earlier one."""
    monkeypatch.setattr(quirks, "_learnt", set())


@pytest.fixture
def serve():
    """Starts a scripted model: `server = serve(lambda request: "reply")`."""
    servers = []

    def start(script):
        servers.append(ModelServer(script))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def nooa_opt():
    """Runs the real command in the test's folder, and checks its exit status."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "nooa_opt", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def stand_in(monkeypatch):
    """Starts an imitation of a provider: `server = stand_in(Claude)`."""
    with ExitStack() as servers:

        def started(family):
            server = servers.enter_context(family())
            for name, setting in server.environment().items():
                monkeypatch.setenv(name, setting)
            return server

        yield started
