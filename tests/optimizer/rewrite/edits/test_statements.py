import pytest

from nooa_opt.rewrite.edits import apply_reply
from nooa_opt.rewrite.edits.apply import EditError
from nooa_opt.rewrite.syntax.outline import outline, syntax_error
from nooa_tasks import Task
from tests.support.projects import OneFileGates
from tests.support.suites import method

SEED = """from functools import singledispatchmethod
from typing import TYPE_CHECKING

from nooa import Agent
from shop import Ticket, rates

if TYPE_CHECKING:
    from decimal import Decimal

try:
    import ujson as json
except ImportError:
    import json

rates.add("old")


class A(Agent):
    @singledispatchmethod
    def show(self, x) -> str:
        return str(x)

    @show.register
    def _(self, x: list) -> str:
        return "list"

    def run(self, text: str) -> str:
        return text
"""
RUN = "\nclass A(Agent):\n    def run(self, text: str) -> str:\n        return text * 2\n"
LATER = """from nooa import Agent

type Label = str


class A[
    T
](Agent):
    def run(self, text: str) -> str:
        return f"{ {"a": text}["a"] } and {
            text!r}" " more"

    def last(self) -> int:
        return 1
"""


def edited(code, source=SEED):
    return apply_reply(source, f"Why.\n```python\n{code}\n```")[0]


def lost(source):
    return [line.strip() for line in SEED.splitlines() if line not in source.splitlines()]


@pytest.mark.parametrize(
    ("code", "replaced"),
    [
        ("if TYPE_CHECKING:\n    from fractions import Fraction", []),
        ("if TYPE_CHECKING:\n    from other import Decimal", ["from decimal import Decimal"]),
        ("try:\n    import regex\nexcept ImportError:\n    regex = None", []),
        ("try:\n    import orjson as json\nexcept ImportError:\n    import json", ["import ujson as json"]),
        ('rates.add("new")', []),
        ("class A(Agent):\n    @show.register\n    def _(self, x: dict) -> str:\n        return 'dict'", []),
        ("class A(Agent):\n    @show.register\n    def _(self, x: list) -> str:\n        return ''", ['return "list"']),
    ],
)
def test_a_nameless_statement_replaces_only_the_one_about_the_same_thing(code, replaced):
    result = edited(code + RUN)
    assert lost(result) == [*replaced, "return text"]
    assert all(line in result for line in code.splitlines())


def test_an_imported_class_is_not_shadowed():
    assert "class Ticket" not in edited("class Ticket:\n    ..." + RUN)
    with pytest.raises(EditError, match="Ticket comes from `from shop import"):
        edited("class Ticket:\n    urgent: bool" + RUN)
    assert "from shop import rates\n" in edited("del Ticket\nclass Ticket:\n    urgent: bool" + RUN)


def test_a_wrong_import_is_repaired_by_the_right_one_or_by_del():
    wrong = SEED.replace("import Agent", "import Agent, PredictConfig\nimport absent, os.path")
    fixed = edited("from nooa.config import PredictConfig\nimport os.abc\ndel absent", wrong)
    assert lost(fixed) == [] and fixed.count("PredictConfig") == 1
    assert "absent" not in fixed and "import os.path\n" in fixed


@pytest.mark.parametrize("words", ["zero one two three four five six", "null eins zwei drei vier fünf sechs"])
def test_a_table_of_numerals_is_general_knowledge_and_a_table_of_names_is_not(words):
    def objection(keys, values):
        tasks = [Task(key, {"text": f"I want {key} apples"}, n) for key, n in zip(keys, values, strict=True)]
        seed = SEED.replace("text: str) -> str", "text: str) -> int")
        return OneFileGates(seed, method(int), tasks * 2).objection(
            f"{seed}N = {dict(zip(keys, values, strict=True))}\n", seed
        )

    assert objection(words.split(), range(7)) is None
    assert "hard-codes" in objection(["ann", "bob", "cyd"], [41, 7, 19])


def test_the_syntax_of_a_later_python_is_read_and_kept():
    assert {name: symbol.line for name, symbol in outline(LATER).items() if "import" not in name} == {
        "Label": 3,
        "A": 6,
        "A.run": 9,
        "A.last": 13,
    }
    child = edited("class A(Agent):\n    def last(self) -> int:\n        return 2", LATER)
    assert child == LATER.replace("return 1", "return 2")
    assert OneFileGates(LATER, method(), []).objection(child, LATER) is None
    assert OneFileGates(LATER, method(), []).objection(LATER.replace("!r", "!s"), LATER) is None
    assert syntax_error(LATER + "def broken(:")
