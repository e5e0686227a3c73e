import importlib
import json
import sys
from pathlib import Path

import pytest

from nooa_opt.rollout.worker.describe import methods_of
from nooa_tasks import Signature, SuiteError
from nooa_tasks.binding.fit import bind
from nooa_tasks.loading.catalogue import BUILT_IN, load_suite
from nooa_tasks.starter import starter_agent
from tests.support.model_server import value
from tests.support.suites import rollouts, write
from tests.support.worlds import AGENTS

AWKWARD = 'say "hi" {x}\\'


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "content", "signature"),
    [
        (
            "a.csv",
            "id,Ticket Text,class,zip,2nd try,expected\n1,a,1,01234,1.5,3\n2,b,,99999,2,4\n",
            "(self, ticket_text: str, class_: int | None, zip: str, _2nd_try: float) -> int",
        ),
        (
            "a.jsonl",
            lines(*({"q": n, "expected": x} for n, x in enumerate([AWKWARD, "NA"] * 2))),
            "(self, q: int) -> Label",
        ),
        ("a.jsonl", lines({"args": ["a"], "expected": ["x"]}), "(self, argument_1: str) -> list[str]"),
        ("a.jsonl", lines({"q": True, "expected": {"name": "A", "age": 3}}), "(self, q: bool) -> Answer"),
        ("a.csv", "q,expected\na,Paris\nb,Rome\n", "(self, q: str) -> str"),
    ],
    ids=range(5),
)
def test_a_starter_agent_fits_the_file_that_it_came_from(name, content, signature, monkeypatch):
    source = starter_agent(Path(write(name, content)))
    assert f"async def solve{signature}:" in source
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "starter", raising=False)
    write("starter.py", source)
    methods = [Signature(**found) for found in methods_of(importlib.import_module("starter").Assistant)]
    assert bind(load_suite(name), methods)[1].name == "Assistant.solve"


def test_a_file_without_answers_lists_its_columns():
    with pytest.raises(SuiteError, match="--expected: one of 'text', 'team'"):
        starter_agent(Path(write("a.csv", "text,team\na,x\n")))


async def test_a_starter_agent_runs(serve):
    write("agent.py", starter_agent(Path(write("a.csv", "Message;Team\na;NA\nb;007\nc;na\nd;007\n")), "team"))
    scored = await rollouts("a.csv", serve(lambda _: value("NA")), expected="team")
    assert sorted(rollout.feedback for rollout in scored) == ["Correct."] * 2 + ["Expected '007', got 'NA'."] * 2


@pytest.mark.parametrize("suite", BUILT_IN)
def test_a_built_in_suite_starts_from_its_seed_agent(suite):
    assert starter_agent(Path(suite)) == (AGENTS / BUILT_IN[suite]).read_text()


def started(rows):
    notes = []
    source = starter_agent(Path(write("a.jsonl", lines(*rows))), note=notes.append)
    return source.partition("solve(self, ")[2].partition(":\n")[0], " ".join(notes)


@pytest.mark.parametrize(
    ("name", "cell", "passed"),
    [
        ("also", lambda n: f"Part {n % 4}; Item {n}", False),
        ("working", lambda n: f"Row {n} says so. #### Part {n % 4}", False),
        ("steps", lambda n: [{"answer": f"Part {n % 4}", "row": n}], False),
        ("code", lambda n: n % 4 + 10, False),
        ("Explanation", lambda n: f"See row {n}", False),
        ("passage", lambda n: f"Bin {n} has held Part {n % 4} for years", True),
        ("choices", lambda n: "Part 0, Part 1, Part 2, Part 3", True),
        ("response", lambda n: f"Reply {n}", True),
    ],
)
def test_a_column_that_gives_the_answer_away_is_left_out_and_named(name, cell, passed):
    rows = [{"q": f"What is in bin {n} today?", name: cell(n), "expected": f"Part {n % 4}"} for n in range(12)]
    signature, notes = started(rows)
    assert (name.lower() in signature, name in notes) == (passed, not passed)


@pytest.mark.parametrize(
    ("rows", "returns"),
    [
        ([(f"case {n}", "abc"[n % 3]) for n in range(12)], "Label"),
        ([(f"case {n % 3}", "abc"[n % 3]) for n in range(12)], "str"),
        ([(f"case {n}", f"city {n // 2}") for n in range(40)], "str"),
        ([(f"case {n}", "unknown" if n % 5 else f"city {n}") for n in range(40)], "str"),
        ([(f"case {n} is in city{n % 8} now", f"city{n % 8}") for n in range(40)], "str"),
    ],
    ids=["labels", "repeated rows", "pairs", "a long tail", "extracted"],
)
def test_only_a_closed_set_of_answers_becomes_a_literal(rows, returns):
    assert started({"q": text, "expected": answer} for text, answer in rows)[0] == f"q: str) -> {returns}"
