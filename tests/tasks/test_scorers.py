from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from nooa_tasks import Task
from nooa_tasks.schemas import inlined
from nooa_tasks.scorers import COMPARISONS, default_comparison
from tests.support.suites import schema


class Order(BaseModel):
    name: str
    tags: set[str]
    sizes: dict[str, float]


def score(name, expected, answer, returns=Any):
    return COMPARISONS[name](Task("t", {}, expected), answer, inlined(schema(returns)))


@pytest.mark.parametrize(
    ("name", "expected", "answer", "value"),
    [
        ("exact", "Paris", "paris", 0),
        ("exact", True, 1, 0),
        ("exact", [1, 2], [2, 1], 0),
        ("exact", None, None, 1),
        ("text", "Zoë's café", ' "ZOE\u0308\u2019S  café". ', 1),
        ("text", "C++", "C", 0),
        ("text", "-5", "5", 0),
        ("text", "007", "7", 0),
        ("text", "007", 7, 0),
        ("text", "7", 7, 1),
        ("text", "TRUE", True, 1),
        ("text", "[1, 2]", [1, 2], 1),
        ("number", 0.3, 0.1 + 0.2, 1),
        ("number", 0.333333, 1 / 3, 1),
        ("number", 10_000_000, 10_000_001.0, 0),
        ("number", 1e-8, 2e-8, 0),
        ("number", 2**53, 2**53 + 1, 0),
        ("number", 0.5, 10**400, 0),
        ("number", 1, True, 0),
        ("number", 1, float("nan"), 0),
        ("number", 1200, "It costs $1,200.", 1),
        ("number", -3, "about -3 degrees", 1),
        ("number", 5, "5 or 6", 0),
        ("f1", "the Eiffel Tower", "Eiffel tower, Paris", 0.8),
        ("f1", "北京大学", "北京", 2 / 3),
        ("f1", "none", None, 0),
        ("set", ["a", "b"], ["B", "a", "a"], 1),
        ("set", "a; b", ["b", "c"], 1 / 3),
        ("set", [], [], 1),
        ("fields", {"a": 1, "b": {"c": "x", "d": 2}}, {"a": 1.0, "b": {"c": "X", "d": 3}}, 2 / 3),
        ("fields", {"a": 1}, {"a": 1, "b": 2}, 0.5),
        ("fields", {"a": None}, {}, 0),
    ],
    ids=lambda value: str(value)[:20],
)
def test_scores(name, expected, answer, value):
    assert score(name, expected, answer).value == pytest.approx(value)


def test_a_models_unlabelled_fields_do_not_count_and_its_sets_have_no_order():
    assert score("fields", {"tags": ["a", "b"]}, {"name": "x", "tags": ["b", "a"], "sizes": {}}, Order).value == 1


def test_feedback_is_short_and_regular():
    assert score("exact", "a", "b").feedback == "Expected 'a', got 'b'."
    assert score("set", ["a", "b"], ["b", "c"]).feedback == "Missing 'a'. Extra 'c'."
    assert score("fields", {"a": {"b": 1}}, {"a": {}}).feedback == "a.b: expected 1, got nothing."
    assert len(score("text", "a", "b" * 100_000).feedback) < 300


@pytest.mark.parametrize(
    ("returns", "expected", "name"),
    [
        (Literal["a", "b"] | None, "a", "exact"),
        (bool, True, "exact"),
        (float, 1, "number"),
        (str, "Paris", "text"),
        (str, "a whole sentence that nobody would ever match word for word", "f1"),
        (set[str], [], "set"),
        (list[Literal["a", "b"]], [], "set"),
        (list[int], [], "text"),
        (Order, {}, "fields"),
    ],
)
def test_the_default_follows_the_return_type(returns, expected, name):
    assert default_comparison(inlined(schema(returns)), [expected]) == name


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=5,
)


@given(JSON, JSON)
def test_every_scorer_takes_any_answer_and_gives_the_expected_one_full_marks(expected, answer):
    for name in COMPARISONS:
        given = score(name, expected, answer)
        assert 0 <= given.value <= 1
        assert given.feedback
        assert score(name, expected, expected).value == 1
