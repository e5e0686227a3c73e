import importlib
import json
import sys
from pathlib import Path

import pytest

from nooa_opt.rollout.worker.describe import methods_of
from nooa_tasks import Signature, SuiteError
from nooa_tasks.binding import bind
from nooa_tasks.catalogue import BUILT_IN, load_suite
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
    with pytest.raises(SuiteError, match="Name one of 'text', 'team' with --expected"):
        starter_agent(Path(write("a.csv", "text,team\na,x\n")))


async def test_a_starter_agent_runs(serve):
    write("agent.py", starter_agent(Path(write("a.csv", "Message;Team\na;NA\nb;007\nc;na\nd;007\n")), "team"))
    scored = await rollouts("a.csv", serve(lambda _: value("NA")), expected="team")
    assert sorted(rollout.feedback for rollout in scored) == ["Correct."] * 2 + ["Expected '007', got 'NA'."] * 2


@pytest.mark.parametrize("suite", BUILT_IN)
def test_a_built_in_suite_starts_from_its_seed_agent(suite):
    assert starter_agent(Path(suite)) == (AGENTS / BUILT_IN[suite]).read_text()
