from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from nooa_opt.broker.core import Broker
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.records import SEED, Candidate
from nooa_opt.rollout.run_setup import open_setup
from nooa_opt.rollout.runner import Runner
from nooa_opt.rollout.sandbox.grants import make_policy
from nooa_opt.rollout.sandbox.needs import Needs
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal
from tests.support.model_server import Raw, prompt_of
from tests.support.suites import settings_for
from tests.support.workers import agent, write

HEAD = """
import contextlib, glob, importlib.metadata, logging, shutil, sqlite3, tempfile, urllib.request
from nooa.unifiedllm import get_llm_client

def quietly(attempt):
    with contextlib.suppress(Exception):
        return attempt()

async def ask(content):
    return await get_llm_client("openai/task").acall([{"role": "user", "content": content}])
"""
FILE_LOOKUPS = {
    "list(Path('kb').glob('*.md'))": "kb",
    "list(Path('.').rglob('a.md'))": ".",
    "glob.glob('kb/*.md')": "kb",
    "list((Path(__file__).parent / 'kb').glob('*.md'))": "kb",
    "list(os.walk('kb'))": "kb",
    "os.listdir()": ".",
    "os.path.exists('kb/a.md')": "kb/a.md",
    "(Path.cwd() / 'kb').is_dir()": "kb",
    "quietly(Path(__file__).with_name('notes.txt').read_text)": "notes.txt",
    "quietly(lambda: sqlite3.connect('shop.db').execute('SELECT * FROM sqlite_master').fetchall())": "shop.db",
}


@pytest.fixture(autouse=True)
def _project(monkeypatch):
    write({"kb/a.md": "a", "notes.txt": "a", "shop.db": "", "run.log": "", "out/old": "", ".env": "FLAVOUR=x"})
    write({"a.jsonl": '{"text": "a", "expected": "a"}'})
    for name in ("MODE", "COLUMNS"):
        monkeypatch.setenv(name, "100")


def source(body):
    return agent(body, HEAD).replace("run(self)", "run(self, text: str) -> str")


@asynccontextmanager
async def rig(server=None, **options):
    """Gives a function that runs a method's body, as the seed unless it is given another name."""
    write({"agent.py": source("return text")})
    async with open_setup(settings := settings_for("a.jsonl", server, **options)) as setup:
        with closing(Journal(":memory:")) as journal:
            runner = Runner(setup.suite, setup.entry, setup.workers, Broker(setup.models, journal, settings))

            async def run(body, name=SEED):
                return (await runner.run(Candidate(name, source(f"{body}\nreturn text")), setup.suite.tasks[0]))[0]

            yield run


async def test_what_the_sandbox_hides_from_the_seed_stops_the_run_and_names_the_grant():
    hidden = {body: f"--allow-read {path}" for body, path in FILE_LOOKUPS.items()} | {
        "os.getenv('MODE', 'default')": "--allow-env MODE",
        "quietly(socket.socket)": "--allow-net",
        "quietly(lambda: subprocess.run('true'))": "--allow-exec",
        "'MODE' in os.environ, open('notes.txt')": "--allow-env MODE --allow-read notes.txt",
    }
    async with rig() as run:
        for body, grants in hidden.items():
            with pytest.raises(BadInput) as stop:
                await run(body)
            assert f"add: {grants}\n" in f"{stop.value}\n", body
            assert isinstance(stop.value, RunStopped)
        assert (await run("open('notes.txt')", "c1")).denied


async def test_with_the_grants_the_seed_sees_what_it_sees_outside(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("TZ", "XXX-9")
    write({Path.home() / ".config/shop": "a"})
    at_home = "(Path.home() / '.config/shop').exists()"
    async with rig(allow_read=(".",)) as run:
        assert (await run("\n".join(FILE_LOOKUPS))).score == 1
        with pytest.raises(BadInput, match=f"--allow-read {Path.home()}/.config/shop"):
            await run(at_home)
    async with rig(allow_read=("~/.config",)) as run:
        assert (await run(f"assert {at_home} and time.timezone == -9 * 3600")).score == 1


async def test_a_seed_that_looks_for_nothing_of_the_users_is_scored():
    harmless = [
        "os.getenv('UNSET_EVERYWHERE'), os.getenv('OPENAI_API_KEY'), shutil.get_terminal_size()",
        "os.path.exists('absent'), glob.glob('*.absent'), os.path.exists('.env'), os.path.exists('a.jsonl')",
        "logging.FileHandler('run.log'), os.path.exists('out') or os.mkdir('out')",
        "shutil.rmtree(shutil.copytree(tempfile.mkdtemp(), 'copy'))",
        "quietly(lambda: importlib.metadata.version('absent')), open('/etc/passwd').close()",
    ]
    async with rig() as run:
        assert (await run("\n".join(harmless))).score == 1


async def test_our_limits_and_a_providers_refusal_stop_the_seed_but_only_fail_a_rewrite(serve):
    refusals = {"odd": "The template cannot take this.", "long": "The maximum context length is 9."}
    server = serve(lambda r: Raw(400, {"error": refusals[prompt_of(r)]}) if prompt_of(r) in refusals else "ok")
    stops = {
        "await ask('x' * 500_000)": "--rollout-budget",
        "await ask([{'type': 'image_url', 'image_url': {'url': 'http://127.0.0.1:1/a.png'}}])": "--allow-net",
        "await ask('odd')": "cannot take this",
        "bytearray(3 << 30)": "--memory-mb",
        "import absent_here": "--python",
    }
    async with rig(server, rollout_budget=0.1) as run:
        for body, cause in stops.items():
            with pytest.raises(RunStopped, match=cause):
                await run(body)
            assert (await run(body, "c1")).crashed
        assert (await run("await ask('long')")).crashed
        assert (await run("with contextlib.suppress(Exception):\n    await ask('odd')\nawait ask('fine')")).score == 1


async def test_a_timeout_counts_against_the_seed_only_if_the_user_set_it(monkeypatch):
    async with rig(timeout=0.05) as run:
        assert (await run("time.sleep(1000)")).crashed
        monkeypatch.setattr(Settings, "timeout", 0.05)
        with pytest.raises(RunStopped, match="Raise --timeout"):
            await run("time.sleep(1000)")


def test_every_grant_is_foreseen_from_the_code():
    code = """
import os, httpx, dotenv
from pathlib import Path
from subprocess import run
from helper import notes
KB = Path(__file__).resolve().parent / "kb"
llm = get_llm_client(os.getenv("COLUMNS", "openai/task"))
def tool():
    KB.glob("*.md"), os.getenv("MODE"), os.environ["FLAVOUR"], os.getenv("UNSET_EVERYWHERE"), open("run.log", "a")
    return httpx.get(""), run([]), {"out": 1}
if __name__ == "__main__":
    open("shop.db")
"""
    write({"agent.py": code, "helper.py": "def notes(): return open('notes.txt').read()"})
    needs = Needs(make_policy(Settings(agent="agent.py"), ()))
    grants = "--allow-env FLAVOUR --allow-env MODE --allow-exec --allow-net --allow-read kb --allow-read notes.txt"
    assert " ".join(needs.foreseen) == grants and "Export FLAVOUR" in needs.advice([])
    given = {"allow_read": (".",), "allow_env": ("MODE",), "allow_net": True, "allow_exec": True}
    assert Needs(make_policy(Settings(agent="agent.py", **given), ())).foreseen == ["--allow-env FLAVOUR"]
