import csv
import json
from pathlib import Path

import pytest

from tests.support.command import command
from tests.support.suites import bound


def call(name, message, **more):
    fields = {"version": 1, "id": name, "class": "Router", "method": "route", "arguments": {"message": message}}
    return json.dumps(fields | {"result": "billing"} | more) + "\n"


def tasks(*options):
    said = command("traces", "traces.jsonl", "--output", "suite.jsonl", "--force", *options)
    rows = map(json.loads, Path("suite.jsonl").read_text().splitlines())
    return {row["kwargs"]["message"]: row["expected"] for row in rows}, said.out


def test_only_corrected_calls_become_tasks_unless_answers_are_trusted():
    calls = [call("a", "box"), call("b", "box", expected="shipping"), call("c", "bill"), call("d", "x", error="Oops")]
    Path("traces.jsonl").write_text("".join([*calls, "\n", call("e", "<df>", previewed=["message"], expected="x")]))
    assert tasks()[0] == {"box": "shipping"}
    found, said = tasks("--keep-answers")
    assert found == {"box": "shipping", "bill": "billing"}
    assert "1 with an argument that has no JSON form, 1 repeating an input, 1 without an answer" in said


def test_a_filled_in_sheet_corrects_calls_and_their_inputs_stay_exact():
    formula = '=HYPERLINK("x")\nnaïve'
    Path("traces.jsonl").write_text(call("a", formula) + call("b", "bill"))
    command("traces", "traces.jsonl", "--sheet", "sheet.csv")
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[:2] == [["id", "input: message", "result", "expected"], ["a", f"'{formula}", "billing", ""]]
    rows[1][-1] = "shipping"
    with Path("sheet.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    assert tasks("--corrections", "sheet.csv")[0] == {formula: "shipping"}
    assert "exists already" in command("traces", "traces.jsonl", "--sheet", "sheet.csv", status=2).err


@pytest.mark.parametrize("key", ["session", "instance"])
def test_a_conversation_is_kept_whole_with_only_its_corrected_turns_scored(key):
    ann, bob, cy = ({key: name} for name in ("ann", "bob", "cy"))
    calls = [call("a", "hi", **ann), call("b", "hi", **bob), call("c", "yes", expected="shipping", **ann)]
    Path("traces.jsonl").write_text("".join([*calls, call("d", "yes", **bob), call("e", "bye", **cy)]))
    assert "Wrote 1 task " in tasks()[1]
    [task] = bound("suite.jsonl", message=str).tasks
    assert [(turn.inputs["message"], turn.expected) for turn in task.turns] == [("hi", None), ("yes", "shipping")]


def test_one_agent_that_served_every_call_held_no_conversation():
    Path("traces.jsonl").write_text(call("a", "box", instance="1") + call("b", "bill", instance="1"))
    assert "Wrote 2 tasks" in tasks("--keep-answers")[1]


def test_one_method_of_several_is_chosen_with_entry():
    Path("traces.jsonl").write_text(call("a", "box") + call("b", "hello", method="greet"))
    assert tasks("--keep-answers", "--entry", "Router.greet")[0] == {"hello": "billing"}


@pytest.mark.parametrize(
    ("traces", "corrections", "message"),
    [
        ("", "a,x", "No calls are recorded in traces.jsonl"),
        (call("a", "box"), "a,", "1 without a correction"),
        (call("a", "box") + "{", "a,x", "traces.jsonl, line 2 is not a traced call"),
        (call("a", "box") + call("b", "box", method="greet"), "a,x", "Router.greet, Router.route"),
        (call("a", "box", correct="x"), "a,", 'goes under "expected"'),
        (call("a", "box"), "z,x", "row 2: no traced call has the id 'z'"),
        (call("a", "box"), "a,x\na,y", "already has the correction 'x'"),
        (call("a", "box") + call("b", "box"), "a,x\nb,y", "a and b have the same input"),
    ],
)
def test_bad_traces_or_corrections_name_the_cause_and_write_nothing(traces, corrections, message):
    Path("traces.jsonl").write_text(traces)
    Path("fixes.csv").write_text(f"id,expected\n{corrections}\n")
    assert (
        message in command("traces", "traces.jsonl", "--corrections", "fixes.csv", "--output", "s.jsonl", status=2).err
    )
    assert not Path("s.jsonl").exists()
