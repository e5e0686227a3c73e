import asyncio
import json
import os
import select
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from nooa_opt.errors import BadInput
from nooa_opt.operators import choose_operators
from nooa_opt.operators.command import Command
from nooa_opt.settings import Settings
from nooa_tasks import Task
from tests.support.situations import Story
from tests.support.sources import AGENT, edited

EDITOR = """
import json, pathlib, sys
files = {str(path): path.read_text() for path in pathlib.Path().rglob("*") if path.is_file()}
pathlib.Path(__file__).with_name("seen.json").write_text(json.dumps([files, sys.stdin.read()]))
agent = pathlib.Path(sys.argv[1])
agent.write_text(agent.read_text().replace("Choose the team.", "Pick one."))
pathlib.Path("REASON.md").write_text("It was vague.")
"""


@pytest.fixture(autouse=True)
def _agent_file():
    Path("agents").mkdir()
    Path("agents/agent.py").write_text(AGENT)


def command(line, **options):
    return Command(line, "agents/agent.py", **options)


@pytest.mark.parametrize("named_as", ["agent.py", "agents/agent.py"])
async def test_a_coding_agent_edits_a_copy_beside_the_shown_traces_and_task_text_is_never_run(named_as, tmp_path):
    Path("editor.py").write_text(EDITOR)
    story = Story(AGENT.replace("\n", "\r\n"), reflector=None)
    story.tasks["t0"] = Task("t0", {"message": f"'; touch {tmp_path}/ran; $(touch {tmp_path}/ran)"}, "billing")
    proposal = await command(f"{shlex.quote(sys.executable)} editor.py {named_as}").propose(story.situation())
    assert proposal.source == edited(("Choose the team.", "Pick one.")).replace("\n", "\r\n")
    assert (proposal.reason, proposal.shown) == ("It was vague.", {"t0", "t1"})
    files, given = json.loads(Path("seen.json").read_text())
    every = {f"all-traces/{number}.txt" for number in range(1, 5)} | {"results.csv", "sources/c0.py", "MANUAL.md"}
    assert set(files) == {"agent.py", "TASK.md", "traces/1.txt", "traces/2.txt", "tasks.jsonl", *every}
    assert "all-traces/3.txt,c0,t2,1.0" in files["results.csv"]
    assert given == files["TASK.md"]
    assert "touch" in files["traces/1.txt"]
    assert not Path("ran").exists()
    assert Path("agents/agent.py").read_text() == AGENT


@pytest.mark.parametrize(
    ("line", "why"),
    [("true", "left agent.py as it was"), ("echo No key >&2; exit 3", "status 3. No key"), ("rm agent.py", "No such")],
)
async def test_a_command_that_gives_no_edit_is_a_rejection(line, why):
    assert why in (await command(line).propose(Story().situation())).why


async def test_a_command_that_hangs_is_ended(tmp_path):
    rejection = await command(f"echo $$ > {tmp_path}/pid; exec sleep 60", seconds=0.5).propose(Story().situation())
    assert "ran for more than" in rejection.why
    with pytest.raises(ProcessLookupError):
        os.kill(int(await asyncio.to_thread(Path("pid").read_text)), 0)


def names(**options):
    return [operator.name for operator in choose_operators(Settings(agent="agents/agent.py", **options))]


def test_operators_are_chosen_by_name_and_the_command_takes_reflects_place():
    Path("mine.py").write_text("class Shout:\n    name = 'shout'\n    applies = propose = print\n")
    assert {"reflect", "repair", "examples", "tune", "distil", "merge", "retrieve"} < set(names())
    assert names(reflector_command="true") == [name.replace("reflect", "command") for name in names()]
    assert names(operator=("tune,merge", "mine:Shout", "tune")) == ["tune", "merge", "shout"]


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"operator": ("reflec",)}, "choose from .*reflect"),
        ({"operator": ("nowhere:Thing",)}, "nowhere"),
        ({"operator": ("json:dumps",)}, "is no operator"),
        ({"reflector_command": "no-such-editor --yes"}, "no program 'no-such-editor'"),
    ],
)
def test_an_unknown_operator_or_program_is_bad_input(options, why):
    with pytest.raises(BadInput, match=why):
        names(**options)


def test_the_command_does_not_outlive_a_killed_run(tmp_path):
    os.mkfifo("alive")
    line = f"exec 9>{tmp_path}/alive; sleep 60"
    script = (
        "import asyncio, pathlib, sys; from nooa_opt.operators.command import Command;"
        "pathlib.Path('TASK.md').touch(); asyncio.run(Command('true', 'agent.py')._run(pathlib.Path(), sys.argv[1]))"
    )
    with subprocess.Popen([sys.executable, "-c", script, line]) as run, Path("alive").open() as alive:
        run.kill()
        assert select.select([alive], [], [], 30)[0], "the command still holds the pipe open"


async def test_a_key_in_the_written_reason_is_redacted(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdefghijklmnop")
    line = "echo 'X = 1' >> agent.py; echo \"Tried $OPENAI_API_KEY\" > REASON.md"
    proposal = await command(line).propose(Story(AGENT).situation())
    assert proposal.reason.startswith("Tried ") and "0123456789" not in proposal.reason


async def test_a_reason_with_no_edit_is_a_finding():
    rejection = await command("echo The labels are wrong. > REASON.md").propose(Story().situation())
    assert (rejection.finding, rejection.why) == (True, "The labels are wrong.")
