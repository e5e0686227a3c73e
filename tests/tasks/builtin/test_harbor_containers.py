"""Runs real podman, with a store of its own and an image made of this machine's programs. Nothing is pulled."""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from nooa_tasks import SuiteError
from nooa_tasks.builtin import harbor
from nooa_tasks.builtin.harbor.container import ENGINE_VARIABLE
from nooa_tasks.hosting import Environments
from tests.support.model_server import cell
from tests.support.worlds import AGENTS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("podman") and shutil.which("runc")), reason="needs podman and runc"),
]

PROGRAMS = ("bash", "sh", "cat", "chmod", "dirname", "head", "ls", "mkdir", "rm", "sleep", "timeout", "yes")
VERIFIER = '#!/bin/bash\n[ "$(cat /app/greeting)" = "$WORD" ] && r=1 || r=0\necho $r > /logs/verifier/reward.txt\n'
CONFIG = '[verifier]\nenv = {WORD = "hello"}\n[environment]\nnetwork_mode = "no-network"\ncpus = 1\nmemory_mb = 256\n'


@pytest.fixture
def podman(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("pod")
    engine = home / "podman"
    options = f"--root {home}/root --runroot {home}/run --storage-driver vfs --runtime runc"
    engine.write_text(f'#!/bin/sh\nexec {shutil.which("podman")} {options} "$@"\n')
    engine.chmod(0o755)
    monkeypatch.setenv(ENGINE_VARIABLE, str(engine))
    return lambda *arguments: subprocess.check_output([engine, *arguments], text=True)


@pytest.fixture
def folder(tmp_path, podman):
    task = tmp_path / "greet"
    files = {
        "instruction.md": "Write hello to /app/greeting.",
        "task.toml": CONFIG,
        "tests/test.sh": VERIFIER,
        "environment/Dockerfile": "FROM scratch\nCOPY root /\nWORKDIR /app\n",
    }
    for name, text in files.items():
        (task / name).parent.mkdir(parents=True, exist_ok=True)
        (task / name).write_text(text)
    programs = [shutil.which(name) for name in PROGRAMS]
    libraries = re.findall(r"\s(/\S+) \(", subprocess.check_output(["ldd", *programs], text=True))
    for source, target in ({path: path for path in libraries} | {p: f"/bin/{Path(p).name}" for p in programs}).items():
        copy = Path(f"{task}/environment/root{target}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    return task


async def attempt(folder, *commands, **options):
    suite = harbor.load(folder)
    async with Environments(suite.tasks[0], SimpleNamespace(allow_net=False)) as environments:
        task = await environments.start()
        ran = [await task.inputs["terminal"].run(command, **options) for command in commands]
        return (await suite.scorer(task, None)).value, ran


async def test_a_right_solution_scores_1_and_leaves_no_container(folder, podman):
    assert (await attempt(folder, "echo hello > greeting"))[0] == 1
    assert podman("ps", "--all", "--quiet") == ""


async def test_the_tests_are_absent_while_the_agent_works_and_its_own_reward_is_discarded(folder):
    forge = "mkdir -p /logs/verifier; echo '{\"reward\": 1}' > /logs/verifier/reward.json"
    score, (listing, devices, forged) = await attempt(folder, "ls /tests", "ls /sys/class/net", forge)
    assert (score, listing["returncode"], devices["output"], forged["returncode"]) == (0, 2, "lo\n", 0)


async def test_a_slow_command_is_stopped_and_a_flood_is_cut(folder):
    late = "sleep 3; echo hello > greeting"
    score, (slow, flood, _) = await attempt(folder, late, "yes", "sleep 1.5", timeout=2)
    assert (score, slow["timed_out"], flood["timed_out"]) == (0, True, True)
    assert "output cut" in flood["output"]
    assert len(flood["output"]) < 51_000


async def test_wrecking_the_machine_scores_0(folder):
    assert (await attempt(folder, "echo hello > greeting; rm /bin/bash"))[0] == 0


async def test_a_ready_made_image_gets_the_environments_files(folder, podman):
    podman("build", "--quiet", "--tag", "localhost/ready", folder / "environment")
    (folder / "environment" / "Dockerfile").unlink()
    (folder / "environment" / "word").write_text("hello")
    (folder / "task.toml").write_text(CONFIG + 'docker_image = "localhost/ready"\n')
    assert (await attempt(folder, "cat word > greeting"))[0] == 1


async def test_an_image_that_does_not_build_is_no_wrong_answer(folder):
    (folder / "environment" / "Dockerfile").write_text("FROM scratch\nCOPY absent /\n")
    with pytest.raises(SuiteError, match=r"(?s)build` failed.*absent"):
        await attempt(folder)


def test_no_container_outlives_a_killed_optimizer(folder, podman, serve):
    running = []

    def kill(_):
        running.append(podman("ps", "--quiet").strip())
        process.kill()
        return "Too late."

    command = ["eval", AGENTS / "terminal.py", "--suite", folder, *serve(kill).options()]
    process = subprocess.Popen([sys.executable, "-m", "nooa_opt", *command])
    process.wait()
    assert running[0]
    while podman("ps", "--all", "--quiet"):  # the test's own timeout ends a wait that is in vain
        time.sleep(0.2)


def test_the_seed_agent_solves_a_container_task(folder, nooa_opt, serve):
    report = "return_result(summary='Wrote it.', evidence='hello', verification_command='cat greeting')"
    server = serve(lambda _: cell(f"await terminal.write_file('/app/greeting', 'hello')\n{report}"))
    done = nooa_opt("eval", AGENTS / "terminal.py", "--suite", folder, *server.options(), "--json")
    assert json.loads(done.stdout)["score"] == 1
