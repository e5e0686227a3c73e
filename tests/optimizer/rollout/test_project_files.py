"""Agents that are more than one file: --edit, --factory and the src layout."""

from pathlib import Path

import pytest

from nooa_opt.errors import BadInput
from nooa_opt.rollout.run_setup import open_setup
from nooa_opt.rollout.workers import Job, Workers
from nooa_opt.settings import Settings
from tests.support.workers import agent, write

KEY = "sk-" + "a1b2c3d4" * 4
DESK = """
import importlib.resources, inspect
from pathlib import Path
from nooa import Agent, TextSkill
from . import rates

class Desk(Agent):
    def __init__(self, region):
        super().__init__()
        self.region, self.guide = region, TextSkill(path="skills/refunds")

    async def run(self, text: str) -> list:
        beside = Path(__file__).with_name("tone.md")
        packaged = importlib.resources.files("shop").joinpath("tone.md")
        return [self.region, rates.fee(), inspect.getsource(rates.fee), beside.read_text(), packaged.read_text(),
                self.guide.description, sorted(x.name for x in Path("skills/refunds").iterdir()), str(beside)]
"""
PROJECT = {
    "src/shop/__init__.py": "",
    "src/shop/desk.py": DESK,
    "src/shop/rates.py": "def fee():\n    return 1\n",
    "src/shop/tone.md": "Be curt.",
    "src/shop/app.py": "from shop.desk import Desk\n\nasync def build():\n    return Desk('EU')\n",
    "skills/refunds/SKILL.md": "Refund nothing.",
    "skills/refunds/limits.csv": "1,2",
    "a.csv": "text,expected\n" + "".join(f'q{n},"[{n}]"\n' for n in range(8)),
}
REWRITE = {
    "src/shop/rates.py": "def fee():\n    from shop.extra import FEE\n    return FEE\n",
    "src/shop/extra.py": "FEE = 2\n",
    "src/shop/tone.md": "Be kind.",
    "skills/refunds/SKILL.md": "Refund all.",
    "skills/refunds/more.md": "More.",
}


def settings(**options):
    usual = {"suite": "a.csv", "factory": "shop.app:build", "edit": ("src", "skills/refunds")}
    models = {"model": ("openai/task",), "api_base": "http://127.0.0.1:9", "price": ("openai/task=1,1",)}
    return Settings(agent="src/shop/desk.py", **usual | models | options)


async def attempt(workers, files, source=DESK, entry="Desk.run", **inputs):
    return await workers.run(Job(source, entry, inputs, "openai/task", seed=not files, files=files), {}, lambda: 0.0)


@pytest.fixture(autouse=True)
def _project():
    write(PROJECT)


@pytest.mark.parametrize("options", [{}, {"no_sandbox": True}, {"edit": (".",), "allow_read": (".",)}])
async def test_a_rollout_imports_and_reads_the_candidates_files_and_leaves_the_users_alone(options):
    async with Workers(settings(**options), ["a.csv"]) as workers:
        new, seed = await attempt(workers, REWRITE, text=""), await attempt(workers, {}, text="")
    assert (new.error, seed.error, seed.needs) == (None, None, [])
    assert seed.answer[:6] == ["EU", 1, PROJECT["src/shop/rates.py"], "Be curt.", "Be curt.", "Refund nothing."]
    assert new.answer[:6] == ["EU", 2, REWRITE["src/shop/rates.py"], "Be kind.", "Be kind.", "Refund all."]
    assert (seed.answer[6], new.answer[6]) == (["SKILL.md", "limits.csv"], ["SKILL.md", "limits.csv", "more.md"])
    assert seed.answer[7] == new.answer[7]
    assert {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()} == PROJECT


async def test_a_rollout_can_neither_change_its_tree_nor_read_what_is_closed_or_stale():
    write({"src/shop/.env": "A=1", "src/shop/cases.md": "answers", "src/shop/table.csv": "1"})
    probe = agent("return Path(__file__).with_name('tone.md').read_text()")
    async with Workers(settings(factory=None), ["src/shop/cases.md"]) as workers:

        async def run(body):
            return await attempt(workers, {}, agent(body), "Probe.run")

        assert "denies writing" in (await run("Path('src/shop/tone.md').write_text('x')")).error
        assert (await attempt(workers, {}, probe, "Probe.run")).answer == "Be curt."
        for name in (".env", "cases.md"):
            assert "denies reading answers" in (await run(f"open('src/shop/{name}')")).error
        assert "its own copy" in (await run(f"open({str(Path('src/shop/tone.md').resolve())!r})")).error
        missed = await run("return Path(__file__).with_name('table.csv').exists()")
        assert missed.needs == ["--allow-read src/shop/table.csv"]
        assert "may not be written" in (await attempt(workers, {"../out.py": ""})).error
        broken = await attempt(workers, {"src/shop/rates.py": "\n1 / 0"})
        assert "src/shop/rates.py, line 2" in broken.error


async def test_a_skill_runs_the_candidates_script_and_reads_its_other_files():
    write({"skills/refunds/scripts/cap.py": "print(1)"})
    uses = "skill = nooa.TextSkill(path='skills/refunds')\n"
    uses += "return [await skill.run_script('cap.py'), skill.read_file('limits.csv')]"
    async with Workers(settings(factory=None, edit=("skills/refunds/scripts",), allow_exec=True), []) as workers:
        result = await attempt(workers, {"skills/refunds/scripts/cap.py": "print(2)"}, agent(uses), "Probe.run")
    assert [text.strip() for text in result.answer] == ["2", "1,2"]


async def test_suites_scorers_and_secrets_are_neither_editable_nor_shown():
    write({
        "src/shop/checks.py": "from shop import gold, rates\ndef score(task, answer):\n    return 1\n",
        "src/shop/gold.py": "ANSWERS = 1",
        "src/shop/keys.py": f"KEY = {KEY!r}\nLIMIT = 5\n",
        "src/shop/notes.md": f"Use {KEY} here.",
        "src/shop/secrets.yaml": "password: hunter2",
        "src/shop/.venv/lib.py": "",
        "src/shop/rates.py": "from shop import keys\r\n",
        "prompts/voice.txt": "Speak up.",
        "docs/corpus.md": "A long book.",
    })  # fmt: skip
    Path("src/shop/linked.md").symlink_to("../../a.csv")
    Path("src/shop/out").symlink_to("../../docs")
    options = {"scorer": "src/shop/checks.py:score", "edit": ("src/shop",), "allow_read": ("skills", "prompts", "docs")}
    async with open_setup(settings(**options)) as setup:
        assert set(setup.files) == {f"src/shop/{name}" for name in ("__init__.py", "app.py", "rates.py", "tone.md")}
        assert setup.files["src/shop/rates.py"].endswith("\r\n")
        assert set(setup.readable) == {"src/shop/keys.py", "skills/refunds/SKILL.md", "prompts/voice.txt"}
        assert KEY not in str(setup.readable)
        assert "src/shop/notes.md holds a key or password, so it is not editable." in setup.notes
        assert all(setup.editable(f"src/shop/{name}") for name in ("desk.py", "rates.py", "new.py", "more/new.md"))
        closed = "checks.py gold.py keys.py linked.md out/new.md .env ../x.py /x.py rates.py/x.py .venv/x.py x.csv"
        assert not [name for name in closed.split() if setup.editable(f"src/shop/{name}")]
        assert not setup.editable("skills/refunds/SKILL.md")


async def test_a_runs_identity_covers_its_editable_files():
    async with open_setup(settings()) as before:
        write({"skills/refunds/SKILL.md": "Refund some."})
    async with open_setup(settings()) as after:
        changed = dict(after.identity.items() - before.identity.items())
    assert list(changed) == ["agent's file skills/refunds/SKILL.md"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"edit": ("nowhere",)}, "no such file"),
        ({"edit": ("..",)}, "outside the working folder"),
        ({"edit": ("a.csv",)}, "never editable"),
        ({"edit": ("old.md",)}, "not UTF-8"),
        ({"factory": "shop.app"}, "takes module:function"),
        ({"factory": "src/shop/rates.py:fee"}, "gives a int, not an agent"),
        ({"factory": None}, "--factory module:function"),
    ],
)
async def test_a_bad_option_is_refused_with_its_cause(options, said):
    Path("old.md").write_text("Café", "cp1252")
    with pytest.raises(BadInput, match=said):
        async with open_setup(settings(**options)):
            pass
