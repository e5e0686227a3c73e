import csv
import datetime
import json
from pathlib import Path

import pytest

from nooa_tasks import SuiteError
from nooa_tasks.binding.fit import bind
from nooa_tasks.loading.catalogue import load_suite
from nooa_tasks.starter import starter_agent
from tests.support.suites import bound, method, pairs, write

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Capital?"}]
EXPORTS = {
    "openai evals": {"input": ASKED, "ideal": ["Lima", "Ciudad de los Reyes"]},
    "fine-tuning": {"messages": [*ASKED, {"role": "assistant", "content": [{"type": "text", "text": "Lima"}]}]},
    "inspect": {"id": 1, "input": "Capital?", "target": ["Lima"], "metadata": {"level": 2}},
    "braintrust": {"_xact_id": "1", "input": {"question": "Capital?"}, "expected": "Lima", "tags": ["a"]},
    "langsmith": {"dataset_id": "d", "inputs": {"question": "Capital?"}, "outputs": {"answer": "Lima"}},
    "langsmith csv": {"input_question": "Capital?", "output_answer": "Lima"},
    "langsmith chat": {"inputs": {"messages": ASKED}, "outputs": {"message": {"role": "ai", "content": "Lima"}}},
    "promptfoo": {"question": "Capital?", "__expected": "equals: Lima", "__description": "Peru"},
    "promptfoo json": {"vars": {"question": "Capital?"}, "assert": [{"type": "equals", "value": "Lima"}]},
}


def jsonl(*rows):
    return write("a.jsonl", "\n".join(map(json.dumps, rows)))


def as_csv(*rows):
    with Path("a.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()} for row in rows)
    return "a.csv"


@pytest.mark.parametrize("saved", [jsonl, as_csv])
@pytest.mark.parametrize("tool", EXPORTS)
def test_another_tools_file_is_read_as_it_comes(tool, saved):
    name = saved(EXPORTS[tool])
    assert pairs(bound(name, question=str)) == [({"question": "Capital?"}, "Lima")]
    parameters = starter_agent(Path(name)).partition("solve(self, ")[2].partition(")")[0]
    assert parameters in ("question: str", "input: str", "system: str, input: str")


def test_a_method_that_takes_the_packed_column_gets_it_whole():
    assert bound(jsonl(EXPORTS["braintrust"]), input=dict).tasks[0].inputs == {"input": {"question": "Capital?"}}
    assert bound(jsonl(EXPORTS["fine-tuning"]), messages=list).tasks[0].inputs == {"messages": ASKED}


def test_no_part_of_a_chat_is_lost_in_silence():
    other = {"input": [{"role": "system", "content": "Rhyme."}, ASKED[1]], "ideal": "x"}
    assert "system prompt is not passed" in bound(jsonl(EXPORTS["openai evals"]), input=str).remarks[-1]
    assert bound(jsonl(EXPORTS["openai evals"], other)).tasks[1].inputs == {"text": "system: Rhyme.\n\nuser: Capital?"}
    with pytest.raises(SuiteError, match="line 2: the chat must end with the assistant's answer"):
        load_suite(jsonl(EXPORTS["fine-tuning"], {"messages": ASKED}))


def test_any_listed_answer_is_right_unless_the_method_returns_a_list():
    suite = bound(jsonl(EXPORTS["openai evals"]))
    assert [suite.scorer(suite.tasks[0], x).value for x in ("lima", "Ciudad de los Reyes", "Quito")] == [1, 1, 0]
    assert bound("a.jsonl", list[str]).tasks[0].expected == ["Lima", "Ciudad de los Reyes"]


def test_a_nested_answer_may_be_named_and_never_reaches_the_agent():
    suite = load_suite(jsonl({"text": "a", "outputs": {"city": "Lima", "why": "b"}}), expected="outputs.city")
    assert pairs(bind(suite, [method(text=str, outputs=dict, optional=["outputs"])])[0]) == [({"text": "a"}, "Lima")]


def test_a_worked_answer_gives_its_result_to_a_method_that_returns_a_number():
    assert bound(jsonl({"text": "a", "expected": "600 * 2 = 1200\n#### 1,200"}), int).tasks[0].expected == 1200


@pytest.mark.parametrize("saved", [jsonl, as_csv])
@pytest.mark.parametrize(
    ("marks", "splits"),
    [
        ([{"split": "train"}, {"split": "test"}], ["search", "test"]),
        ([{"dataset_split": ["base"]}, {"dataset_split": ["base", "test"]}], ["search", "test"]),
        ([{"split": "test"}, {"split": "test"}], [None, None]),
    ],
)
def test_a_split_may_be_nested_in_metadata(saved, marks, splits):
    rows = [{"text": str(n), "expected": "x", "metadata": mark} for n, mark in enumerate(marks)]
    assert [task.split for task in bound(saved(*rows)).tasks] == splits


def test_must_pass_is_a_column_of_yes_and_no():
    cases = "text,expected,Must pass\na,x,yes\nb,x,\nc,x,FALSE\n"
    assert [task.must_pass for task in bound(write("a.csv", cases)).tasks] == [True, False, False]
    with pytest.raises(SuiteError, match="row 2: must_pass is 'maybe'"):
        load_suite(write("a.csv", cases.replace("yes", "maybe")))


@pytest.mark.parametrize(
    ("assertion", "right", "wrong"),
    [
        ("contains:Lima", "In Lima.", "in lima"),
        ("icontains: {{text}}", "PERU", "Chile"),
        ("not-icontains:sorry", "Lima", "Sorry"),
        ("contains-all: a, b", "b a", "a"),
        ("icontains-any:a,b", "B", "c"),
        ("starts-with:Li", "Lima", "In Lima"),
        (r"regex:^\d+$", "12", "12a"),
        ("is-json", {"a": 1}, "{a}"),
        ("contains-json", 'So {"a": 1}.', "So {a}."),
        ("Note: Lima", "Note: Lima", "Lima"),
    ],
)
def test_assertions_are_run(assertion, right, wrong):
    suite = bound(as_csv({"text": "Peru", "__expected1": assertion, "__expected2": "not-equals:x"}))
    assert [suite.scorer(suite.tasks[0], answer).value for answer in (right, wrong)] == [1, 0.5]


@pytest.mark.parametrize("assertion", ["javascript:1", "similar(0.8):a", "llm-rubric:Kind", "regex:(", "is-xml"])
def test_an_assertion_that_cannot_be_run_is_named(assertion):
    kind = assertion.partition(":")[0].partition("(")[0]
    with pytest.raises(SuiteError, match=f"row 2: the assertion {kind} cannot be run"):
        bound(as_csv({"text": "a", "__expected": assertion}))


@pytest.mark.parametrize(("proof", "day"), [("25/03/2024", "2024-04-02"), ("03/25/2024", "2024-02-04")])
def test_a_column_settles_the_order_of_its_dates_unless_it_has_both(proof, day):
    cases = f"text,expected\n02/04/2024,x\n{proof},x\n"
    assert bound(write("a.csv", cases), text=datetime.date).tasks[0].inputs == {"text": day}
    with pytest.raises(SuiteError, match=r"row 2.*not an unambiguous"):
        bound(write("a.csv", cases + "13/01/2024,x\n01/13/2024,x\n"), text=datetime.date)


@pytest.mark.parametrize("first", ["good,Fine", "3,Fine", "poor,The shop opened late again"])
def test_a_missing_header_is_named_as_the_cause(first):
    name = write("a.csv", f"{first}\nbad,Slow\ngood,Quick\n")
    for reading in (lambda: bound(name), lambda: starter_agent(Path(name)), lambda: load_suite(name, expected="team")):
        with pytest.raises(SuiteError, match="header seems to be missing"):
            reading()


def test_an_assertion_in_another_column_and_an_empty_input_are_remarked_on():
    assert bound(write("a.csv", "text,__EXPECTED\na,contains:b\n")).tasks[0].expected is None
    first, second = bound(write("a.csv", "text,expected\n,contains:b\n,c\n")).remarks
    assert "name the column __expected" in first and "'text' is empty in every task" in second
