from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from nooa_tasks import Suite, Task
from nooa_tasks.binding.fit import bind
from nooa_tasks.scorers.matching import COMPARISONS, default_comparison
from nooa_tasks.values.schemas import inlined
from tests.support.suites import method, schema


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
        ("number", 42, "答案是42", 1),
        ("number", 5, "minus 5", 0),
        ("number", -5, "$-5", 1),
        ("number", 0.1234567, 0.1234568, 0),
        ("final", "9 * 2 = 18\n#### 18", "It is 9 + 9, so $18.", 1),
        ("final", "9 * 2 = 18\n#### 18", "The answer is 18.\nI used 9 eggs.", 1),
        ("final", "9 * 2 = 18\n#### 18", "9 * 2 = 18\n#### -18", 0),
        ("final", "9 * 2 = 18\n#### 18", "17 or 18", 0),
        ("overlap", "one two three four", "One two three four.", 1),
        ("overlap", "one two three four", "one three two four", 0.75),
        ("overlap", "pay 1.5 by noon", "pay 15 by noon", 0.375),
        ("overlap", "北京大学", "北京", 2 / 3),
        ("f1", "it is -1.5", "it is 15", 2 / 3),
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
        (str, "a whole sentence that nobody would ever match word for word", "overlap"),
        (str, "您的订单会在三个工作日内发货请耐心等待物流通知", "overlap"),
        (str, "She sells 9 eggs at $2 each.\n#### 18", "final"),
        (str, "Each box holds 6, and 3 * 6 = 18. So she has 18 eggs.", "final"),
        (str, "Your order 1234 has left our store and will be with you on March 5.", "overlap"),
        (str, "1 2 3 5 8 13 21 34 55 89", "overlap"),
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


def by_default(returns, answers, answer, inputs=None):
    """The score of `answer` on the first task, under the scorer that a suite with these answers gets."""
    tasks = [Task("", {"text": inputs[n] if inputs else f"case {n}"}, expected) for n, expected in enumerate(answers)]
    suite, _ = bind(Suite("suite", tasks), [method(returns)])
    return suite.scorer(suite.tasks[0], answer).value


NUMERALS = st.from_regex(r"[1-9][0-9]{0,6}(\.[0-9]{0,6}[1-9])?", fullmatch=True)
HOLDERS = [
    (float, float),
    (str, str),
    (str, "It came to {} in all".format),
    (str, "After all of the discounts, the order of last week came to {} with tax included.".format),
    (str, "扣除所有折扣之后上周的订单总额为{}元并且已经含税".format),
    (str, "First 2 + 2 = 4, and then the rest.\n#### {}".format),
    (list[float], lambda numeral: [1.0, float(numeral)]),
    (dict[str, float], lambda numeral: {"total": float(numeral)}),
    (dict, lambda numeral: {"total": numeral}),
]


@given(NUMERALS, st.data())
def test_a_changed_sign_digit_or_decimal_point_never_scores_1_by_default(numeral, data):
    at = data.draw(st.sampled_from([at for at, sign in enumerate(numeral) if sign != "."]))
    digit = data.draw(st.sampled_from([digit for digit in "0123456789" if digit != numeral[at]]))
    changed = {f"-{numeral}", numeral[:at] + digit + numeral[at + 1 :], numeral.replace(".", "")} - {numeral}
    for returns, holding in HOLDERS:
        assert by_default(returns, [holding(numeral)], holding(numeral)) == 1
        assert all(by_default(returns, [holding(numeral)], holding(wrong)) < 1 for wrong in changed)


@given(st.lists(st.sampled_from([*"abcdefghij", "the", "1", "22", "-3", "(", "]"]), min_size=2, unique=True), st.data())
def test_a_changed_order_never_scores_1_by_default(words, data):
    shuffled = data.draw(st.permutations(words).filter(lambda other: other != words))
    assert by_default(str, [" ".join(words)], " ".join(shuffled)) < 1
    assert by_default(list[str], [words], shuffled) < 1


def test_labels_are_a_set_unless_the_answers_show_a_sequence_or_a_ranking():
    labels = list[Literal["a", "b", "c"]]
    assert by_default(labels, [["a", "b"], ["c"]], ["b", "a"]) == 1
    assert by_default(labels, [["a", "b"], ["c", "c", "a"]], ["b", "a"]) == 0
    assert by_default(labels, [["a", "b"], ["b", "a"]], ["b", "a"]) == 0


def test_the_default_is_stricter_where_repeating_the_input_would_do_well():
    names = ["Ada", "Bo", "Cy", "Di"]
    assert by_default(str, names, "ada", inputs=[name.lower() for name in names]) == 0
    right = [f"{name} goes to the market on every day of the week" for name in names]
    wrong = [text.replace("goes", "go") for text in right]
    assert by_default(str, right, wrong[0], inputs=wrong) == 0


@pytest.mark.parametrize(("returns", "value"), [(Any, 1), (dict, 1), (dict[str, int], 1 / 3)])
def test_unlabelled_fields_are_not_wrong_but_other_keys_of_a_mapping_are(returns, value):
    assert by_default(returns, [{"a": 1}, {"a": 2}], {"a": 1, "b": 2, "c": 3}) == pytest.approx(value)


def test_a_field_that_cannot_be_empty_is_unlabelled_where_it_is():
    answer = {"name": "x", "tags": ["a"], "sizes": {"s": 1}}
    assert by_default(Order, [{"name": "", "tags": ["a"], "sizes": None}], answer) == 1
