import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa import Agent, GenerationError, PredictStrategy, strategy
from nooa.recipes import Calculation, Examples, calculate, majority
from nooa.unifiedllm import FakeLLMClient
from tests.support.model_server import value

ROWS = [
    ("Where is my parcel?", "shipping"),
    ("My parcel is late", "shipping"),
    ("I was charged twice", "billing"),
    ("Why this charge?", "billing"),
    ("包裹在哪里", "shipping"),
]


def examples(saved=str, **options):
    text = "".join(json.dumps({"message": x, "expected": y}, ensure_ascii=False) + "\n" for x, y in ROWS)
    Path("rows.jsonl").write_bytes(saved(text).encode())
    return Examples("rows.jsonl", **options)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"), str.rstrip])
def test_the_nearest_example_comes_last(saved):
    nearest = examples(saved, count=2).nearest(message="They CHARGED me twice", unknown="parcel parcel")
    assert [x.kwargs["message"] for x in nearest] == ["Why this charge?", "I was charged twice"]


def test_neighbours_answer_only_where_they_agree_and_have_something_in_common():
    known = examples()
    assert known.agreed(2, message="a lost parcel") == "shipping"
    assert known.agreed(2, message="parcel twice") is None
    assert known.agreed(2, message="zzz") is None
    assert known.likeliest(message="我的包裹在哪") == "shipping"


def test_examples_that_share_no_key_with_the_call_are_refused():
    with pytest.raises(ValueError, match=r"the keys \['message'\], but the call has \['text'\]"):
        examples().likeliest(text="parcel")


@pytest.mark.parametrize(
    ("text", "error"),
    [("", "no examples"), ('{"expected": 1,}', "column 16: not JSON"), ('\n{"a": 1}', "line 2"), ("[1]", "line 1")],
)
def test_a_bad_file_is_named(text, error):
    Path("rows.jsonl").write_text(text)
    with pytest.raises(ValueError, match=f"rows.jsonl.*{error}"):
        Examples("rows.jsonl")


async def test_each_call_is_shown_its_own_examples_as_earlier_turns():
    class Triage(Agent):
        @strategy(PredictStrategy(), examples=examples(count=1).nearest)
        async def route(self, message: str) -> str:
            """Route it."""
            ...

    llm = FakeLLMClient.simple_message(value("billing"))
    assert await Triage(llm=llm).route("charged twice {self}") == "billing"
    question, answer, call = (x["content"] for x in llm.last_messages[-3:])
    assert ("I was charged twice" in question, answer) == (True, value("billing"))
    assert "charged twice {self}" in call


@pytest.mark.parametrize(
    ("answers", "winner", "asked"), [("aaabb", "a", 3), ("abbab", "b", 5), ("abcde", "a", 5), ("!!b!!", "b", 5)]
)
async def test_a_vote_stops_once_it_is_settled(answers, winner, asked):
    left = list(answers)

    async def ask():
        if (answer := left.pop(0)) == "!":
            raise GenerationError("no reply")
        return [answer]

    assert await majority(ask, of=5) == [winner]
    assert len(left) == 5 - asked


async def test_a_vote_with_no_answer_fails():
    async def ask():
        raise GenerationError("no reply")

    with pytest.raises(GenerationError):
        await majority(ask, of=3)


@given(st.integers(-999, 999), st.integers(1, 999), st.sampled_from(["+", "-", "*", "/", "//"]))
def test_a_sum_is_worked_out_as_python_would(left, right, sign):
    expression = f" ({left} {sign} {right}) * 2"
    assert calculate(expression) == pytest.approx(eval(expression))


@pytest.mark.parametrize(
    "expression", ["", "1 +", "9**9**9", "1/0", "x", "print(1)", "(" * 5000, "1e999", "True", "()"]
)
def test_anything_else_is_refused(expression):
    with pytest.raises(ValueError):
        calculate(expression)


async def test_a_model_is_asked_again_for_a_sum_that_cannot_be_worked_out():
    class Sums(Agent):
        @strategy(PredictStrategy())
        async def set_up(self) -> Calculation: ...

    llm = FakeLLMClient.with_code_responses([value("1/0"), value("0.1 + 0.2")])
    assert calculate(await Sums(llm=llm).set_up()) == 0.3
