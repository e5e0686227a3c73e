import json
import zipfile
from dataclasses import replace
from pathlib import Path

import nooa_opt
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.records import Rollout, Trace
from nooa_opt.store.runs import start_run
from tests.support.command import command
from tests.support.model_server import cell
from tests.support.sample_run import BEST, sample_run

SYSTEM, TOOLS = {"role": "system", "content": "Route."}, [{"type": "function", "function": {"name": "execute_python"}}]


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def reopened(**changes):
    return start_run(replace(nooa_opt.load().review.settings, **changes), {}, resume=True)


def test_a_run_goes_to_a_teammate_whole_but_for_endpoints_and_rights(monkeypatch):
    sample_run()
    with reopened(api_base="http://me:hunter2@127.0.0.1:1", no_sandbox=True, reflector_command="rm"):
        pass
    command("export")
    with zipfile.ZipFile(bundle := Path("r1.zip").resolve()) as files:
        assert files.read("best.py").decode() == BEST and b"<html" in files.read("report.html")
        assert not any(b"hunter2" in files.read(name) for name in files.namelist())
    theirs = nooa_opt.load().rollouts()
    Path("teammate").mkdir()
    monkeypatch.chdir("teammate")
    sample_run(verdict="worse")
    assert command("import", bundle, "--json").json == {"run": "r2"}
    result = nooa_opt.load()
    assert (result.outcome.run, result.verdict, result.source()) == ("r2", "improved", BEST)
    assert result.rollouts().equals(theirs)
    assert (result.review.settings.no_sandbox, result.review.settings.reflector_command) == (False, None)
    assert "is not a run" in command("import", "agent.py", status=2).err


def test_training_data_has_one_success_for_each_search_task_and_no_test_task():
    sample_run()
    command("export", "--format", "chat")
    asked = [row["messages"][0]["content"] for row in lines("r1.chat.jsonl")]
    assert sorted(asked) == sorted(f"message number t{n}" for n in range(20))
    assert {row["messages"][1]["content"] for row in lines("r1.chat.jsonl")} == {"shipping"}
    assert nooa_opt.export("best.jsonl", format="chat", candidate="best").lines == 19


def test_conversations_are_rebuilt_as_they_were_sent():
    def turn(role, content, **more):
        return {"role": role, "content": content, **more}

    opening = [SYSTEM, turn("user", "Example"), turn("assistant", "Like so"), turn("user", "Go")]
    call, result = {"role": "assistant", **cell("1 + 1")}, turn("tool", "2", tool_call_id="call")
    ledger = CallLedger("agent", "scope")
    for messages, reply in (
        (opening, call),
        ([*opening, call, result], turn("assistant", "Done")),
        ([SYSTEM, turn("user", "Next")], turn("assistant", "Too")),
    ):
        ledger.note({"model": "m", "messages": messages, "tools": TOOLS}, {"message": reply}, "")
    sample_run()
    with reopened() as run:
        run.journal.record_rollout(Rollout("c3", "t0", 0, 1.0, calls=3), Trace({}, "x", "x", tuple(ledger.exchanges)))
    for form in ("chat", "atif"):
        nooa_opt.export(f"{form}.jsonl", format=form, candidate="c3")
    first, second = lines("chat.jsonl")
    assert [x.get("content") for x in first["messages"]] == ["Route.", "Example", "Like so", "Go", None, "2", "Done"]
    assert [x.get("weight") for x in first["messages"] if x["role"] == "assistant"] == [0, None, None]
    assert second == {"messages": [SYSTEM, turn("user", "Next"), turn("assistant", "Too")], "tools": TOOLS}
    steps = lines("atif.jsonl")[0]["steps"]
    assert [step["source"] for step in steps] == ["system", "user", "agent", "user", "agent", "agent"]
    assert steps[4] == {
        "step_id": 5,
        "source": "agent",
        "message": "",
        "tool_calls": [{"tool_call_id": "call", "function_name": "execute_python", "arguments": {"code": "1 + 1"}}],
        "observation": {"results": [{"source_call_id": "call", "content": "2"}]},
    }
