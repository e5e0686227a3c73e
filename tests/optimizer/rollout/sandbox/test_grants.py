import json
import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_opt.errors import BadInput
from nooa_opt.paths import is_within
from nooa_opt.rollout.sandbox.interpreter import folder_of
from nooa_opt.rollout.worker.paths import carve
from tests.support.model_server import cell, prompt_of
from tests.support.workers import agent, alive, run, workers_for, write

READABLE = """
    def readable(path):
        try:
            return bool(open(path, "rb").read(1))
        except OSError:
            return False
    return [path for path in {!r} if readable(path)]
"""


async def readable(workers, paths):
    return (await run(workers, agent(READABLE.format(list(map(str, paths)))))).answer


async def test_local_modules_import_and_their_neighbours_stay_closed(tmp_path):
    closed = {"suite.py": "A = 1", "scorer.py": "A = 1", "data.csv": "a", "make_data.py": "A = 1", ".env": "K=dummy"}
    write(closed | {"helper.py": "from kit.words import WORD", "kit/words.py": "from .deep import WORD"})
    write({"kit/deep/__init__.py": "WORD = 'café'"})
    seed = agent("return helper.WORD", "import helper")
    async with workers_for(seed, ["suite.py", "scorer.py"]) as workers:
        Path("helper.py").write_text("edited during the run")
        assert (await run(workers, seed)).answer == "café"
        assert await readable(workers, [tmp_path / name for name in closed]) == []
        assert "denies reading answers" in (await run(workers, agent("import suite"))).error
        for body, file in (("import make_data", "make_data.py"), ("open('data.csv')", "data.csv")):
            result = await run(workers, agent(body))
            assert result.denied and f"--allow-read {tmp_path / file}" in result.error


async def test_an_agent_inside_a_package_keeps_its_relative_imports():
    write({"src/shop/__init__.py": "", "src/shop/tools.py": "A = 1", "src/shop/rates.py": "B = 2"})
    seed = agent("return A + B", "from .tools import A\nfrom shop.rates import B")
    async with workers_for(seed, file="src/shop/agent.py") as workers:
        assert (await run(workers, seed)).answer == 3


async def test_a_granted_folder_keeps_answers_and_secrets_closed(tmp_path):
    closed = ["data/suite.csv", ".env", "deep/.env.local", ".git/config", "deep/.git/HEAD", "suite.py"]
    closed += ["__pycache__/suite.cpython-311.pyc", ".venv/lib/python3.12/site-packages/arckit/data/arc.json"]
    write(dict.fromkeys([*closed, "data/notes.txt"], "dummy"))
    Path("data/alias.csv").symlink_to("suite.csv")
    packaged = [Path(folder_of(name), "__init__.py") for name in ("arckit", "nooa_tasks")]
    grants = (".", str(packaged[0].parents[1]), str(packaged[1].parents[1]))
    async with workers_for(private=["data/suite.csv", "suite.py"], allow_read=grants) as workers:
        write({".nooa-opt/journal.sqlite": "made after the start"})
        closed += ["data/alias.csv", ".nooa-opt/journal.sqlite"]
        opened = ["data/notes.txt", str(tmp_path / "data/notes.txt")]
        assert await readable(workers, [*opened, *closed, *(tmp_path / name for name in closed), *packaged]) == opened
        assert "denies writing" in (await run(workers, agent("open('data/notes.txt', 'w')"))).error


async def test_net_and_env_grants_and_a_stand_in_for_the_models_key(monkeypatch):
    monkeypatch.setenv("SEARCH_TOKEN", "dummy-token")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.create_server("own.sock", family=socket.AF_UNIX):
        body = f"""
            socket.create_connection({tcp.getsockname()}).close()
            return os.environ["SEARCH_TOKEN"].upper(), os.environ["OPENAI_API_KEY"]
        """
        async with workers_for(agent(body), allow_net=True, allow_env=("SEARCH_TOKEN",)) as workers:
            assert (await run(workers, agent(body))).answer == ["DUMMY-TOKEN", "held-by-nooa-opt"]
            unix = f"socket.socket(socket.AF_UNIX).connect({str(Path('own.sock').resolve())!r})"
            assert "PermissionError" in (await run(workers, agent(unix))).error
            assert "dummy-token" not in (await workers.command(["env"], folder=".", timeout=60)).output


async def test_programs_stay_confined_and_end_with_the_rollout(tmp_path):
    write({"answers.csv": "dummy"})
    body = f"""
        detached = subprocess.check_output("setsid sleep 99 > /dev/null & echo $!", shell=True)
        return int(detached), subprocess.run(["cat", {str(tmp_path / "answers.csv")!r}]).returncode
    """
    async with workers_for(allow_exec=True) as workers:
        result = await run(workers, agent(body))
        assert result.answer[1] == 1 and "Permission denied" in result.output
        assert not alive(result.answer[0])
        many = await run(workers, agent("os.system('for i in $(seq 300); do sleep 99 & done; wait')"))
        assert "more than 256 processes" in many.error


async def test_no_sandbox_lifts_confinement():
    write({"answers.csv": "dummy"})
    async with workers_for(private=["answers.csv"], no_sandbox=True) as workers:
        result = await run(workers, agent("return subprocess.check_output(['cat', 'answers.csv'], text=True)"))
    assert result.answer == "dummy"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"allow_read": ("nowhere",)}, "no such file"),
        ({"allow_read": ("suite.py",)}, "never read answers"),
        ({"allow_read": (".env",)}, "--allow-env"),
        ({"allow_env": ("NOT_SET_ANYWHERE",)}, "not set"),
        ({"allow_env": ("A=b",)}, "only a name"),
        ({"seed": "from suite import LABELS"}, "imports .*suite.py"),
        ({"python": "nowhere/python"}, "no such interpreter"),
    ],
)
async def test_a_grant_that_cannot_be_honoured_is_refused(options, message):
    write({"suite.py": "LABELS = []", ".env": "K=dummy"})
    with pytest.raises(BadInput, match=message):
        async with workers_for(private=["suite.py"], **options):
            pass


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    write(dict.fromkeys((root / a / b / c for a in "abc" for b in "abc" for c in "abc"), ""))
    return root


PLACES = st.lists(st.text("abc", max_size=3), max_size=4)


@given(granted=PLACES, private=PLACES)
def test_carving_covers_exactly_what_is_granted_and_not_private(tree, granted, private):
    granted, private = ({tree.joinpath(*place) for place in places} for places in (granted, private))
    carved = set(carve(granted, private))
    for file in tree.glob("*/*/*"):
        assert is_within(file, carved) == (is_within(file, granted) and not is_within(file, private))


TOOLS = '''
import asyncio, os, subprocess
from nooa import Agent

class Probe(Agent):
    """You use tools."""

    async def tool(self):
        return {}

    async def run(self) -> int:
        """Count."""
        ...
'''


async def test_a_denied_tool_fails_the_rollout_but_a_models_stray_attempt_does_not(tmp_path):
    write({"notes.txt": "dummy"})

    def model(code):
        turns = iter([code, "return_result(1)"])

        async def reply(request):
            return {"message": {"role": "assistant", **cell(next(turns))}, "finish_reason": "tool_calls", "usage": None}

        return reply

    with socket.create_server(("127.0.0.1", 0)) as server:
        uses = {
            "--allow-read": "open('notes.txt')",
            "--allow-env": "os.environ['SEARCH_TOKEN']",
            "--allow-exec": "await asyncio.create_subprocess_exec('true')",
            "--allow-net": f"await asyncio.open_connection('localhost', {server.getsockname()[1]})",
        }
        async with workers_for() as workers:
            for option, use in uses.items():
                by_tool = await run(workers, TOOLS.format(use), model=model("await self.tool()"))
                assert by_tool.denied and option in by_tool.error
                assert (await run(workers, TOOLS.format(0), model=model(use))).answer == 1
            shell = "from nooa.tools import ShellTools\nawait ShellTools().run('true')"
            assert "--allow-exec" in (await run(workers, TOOLS.format(0), model=model(shell))).error


async def test_a_helper_that_imports_the_agent_file_gets_the_candidate():
    write({"helper.py": "def version():\n    import agent\n    return agent.VERSION"})
    seed = agent("return helper.version()", "import helper\nVERSION = 'seed'")
    async with workers_for(seed) as workers:
        assert (await run(workers, seed.replace("'seed'", "'rewrite'"))).answer == "rewrite"


async def test_secrets_inside_an_imported_package_stay_closed(tmp_path_factory, monkeypatch):
    package = tmp_path_factory.mktemp("checkout") / "shop"
    closed = [package / name for name in (".env", "deep/prod.env", ".git/config", ".aws/credentials")]
    write(dict.fromkeys([*closed, package / "__init__.py", package / "rates.txt"], "1"))
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    async with workers_for(agent("return 1", "import shop")) as workers:
        assert await readable(workers, [*closed, package / "rates.txt"]) == [str(package / "rates.txt")]


async def test_a_granted_secret_never_leaves_the_worker_and_a_setting_does(monkeypatch):
    given = {"SEARCH_KEY": "dummy/key+a b", "DB": "postgres://me:dummy-word@db/x", "MODE": "production"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    write({"keys.py": "OWN = 'sk-dummy0123456789dummy0123'"})
    shown = "[*map(os.environ.get, ('SEARCH_KEY', 'DB', 'MODE')), quote_plus(os.environ['SEARCH_KEY']), keys.OWN]"
    head = "import keys\nfrom urllib.parse import quote_plus\n"
    prompts = []

    async def model(request):
        prompts.append(prompt_of(request))
        code = "return_result(len('[redacted 1]'))" if prompts[1:] else "print(await self.tool())"
        return {"message": {"role": "assistant", **cell(code)}, "finish_reason": "tool_calls", "usage": None}

    async with workers_for(agent("return 1", head), allow_env=tuple(given)) as workers:
        assert (await run(workers, head + TOOLS.format(shown), model=model)).answer == len(given["SEARCH_KEY"])
        answered = await run(workers, agent(f"print({shown}); return {shown}", head))
        failed = await run(workers, agent(f"raise ValueError({shown})", head))
    for text in (prompts[-1], answered.output, json.dumps(answered.answer), failed.error):
        assert "dummy" not in text and "production" in text
