from __future__ import annotations

import dataclasses
import datetime
import enum
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired, Protocol, Self, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, RootModel

from nooa import Agent, CodeActStrategy, GenerationError, InvariantError, PredictStrategy, strategy
from nooa.config import CodeActConfig, PredictConfig, StrategyConfig
from nooa.errors import ValidationError
from nooa.results.result_type import ResultType
from nooa.strategies import Strategy
from nooa.unifiedllm import FakeLLMClient, LLMResponse
from tests.support.model_server import cell, prompt_of, value
from tests.support.replies import last_output, result, tools


class Book(BaseModel):
    title: str
    default: int = 1


class Tree(BaseModel):
    children: list[Tree]


class Dated(BaseModel):
    model_config = ConfigDict(strict=True)
    day: datetime.date


class Row(TypedDict):
    n: int
    note: NotRequired[str]


@dataclasses.dataclass
class Point:
    x: int
    rows: list[Row] = dataclasses.field(default_factory=list)


class Colour(enum.Enum):
    RED = "red"


class Live:
    def __init__(self, size=0):
        self.size = size


def returning(annotation, chosen):
    async def answer():
        """Answer."""
        ...

    answer.__annotations__["return"] = annotation
    return strategy(chosen)(answer)


CASES = [
    (int, 5, 5),
    (str, "5", "5"),
    (Literal["a", "b"], "b", "b"),
    (Colour, "red", Colour.RED),
    (int | None, None, None),
    (Book | None, {"title": "t"}, Book(title="t")),
    (list[Book], [{"title": "t"}], [Book(title="t")]),
    (list[Tree], [{"children": [{"children": []}]}], [Tree(children=[Tree(children=[])])]),
    (Row, {"n": "1"}, {"n": 1}),
    (Point, {"x": 1, "rows": [{"n": 2}]}, Point(1, [{"n": 2}])),
    (tuple[int, str], [1, "a"], (1, "a")),
    (set[int], [1], {1}),
    (RootModel[list[int]], [1], RootModel[list[int]]([1])),
    (Annotated[int, Field(gt=0), "a count"], 2, 2),
    ("list[Book]", [], []),
    (Any, [1], [1]),
]
UNWRAPPED = [
    (Book, {"title": "t"}, Book(title="t")),
    (Tree, {"children": []}, Tree(children=[])),
    (Dated, {"day": "2026-01-02"}, Dated(day=datetime.date(2026, 1, 2))),
    (dict[str, int], {"value": 1}, {"value": 1}),
    (dict[str, Row], {"a": {"n": 1}}, {"a": {"n": 1}}),
]


def check_schema(schema, strict):
    """The rules that providers enforce."""
    assert schema["type"] == "object"
    pending = [schema, *schema.get("$defs", {}).values()]
    for node in pending:
        assert "$ref" not in node or (len(node) == 1 and node["$ref"].removeprefix("#/$defs/") in schema["$defs"])
        assert node.get("type") != "array" or "items" in node
        if strict and node.get("type") == "object":
            assert node["additionalProperties"] is False
            assert node["required"] == list(node["properties"])
        assert not (strict and "default" in node)
        pending += [*node.get("properties", {}).values(), *node.get("anyOf", ()), *filter(None, [node.get("items")])]


@pytest.mark.parametrize(("annotation", "sent", "expected"), CASES + UNWRAPPED, ids=str)
async def test_each_type_comes_back_from_both_strategies_under_a_safe_schema(model, annotation, sent, expected):
    llm = model(value(sent) if (annotation, sent, expected) in CASES else json.dumps(sent), result(sent))
    assert await returning(annotation, PredictStrategy())(llm=llm) == expected
    assert await returning(annotation, CodeActStrategy())(llm=llm) == expected
    wanted = llm.requests[0]["response_format"]["json_schema"]
    check_schema(wanted["schema"], wanted["strict"])
    check_schema(llm.requests[1]["tools"][1]["function"]["parameters"], strict=False)


async def test_a_list_is_wrapped_in_a_strict_object_that_keeps_awkward_field_names(model):
    llm = model(value([]))
    await returning(list[Book], PredictStrategy())(llm=llm)
    wanted = llm.requests[0]["response_format"]["json_schema"]
    assert (wanted["name"], wanted["strict"]) == ("AnswerResponse", True)
    assert wanted["schema"]["properties"]["value"]["items"]["required"] == ["title", "default"]


@pytest.mark.parametrize(
    ("annotation", "reply", "expected"),
    [
        (str, "Plain prose.", "Plain prose."),
        (str, "Use:\n```sh\nls\n```", "Use:\n```sh\nls\n```"),
        (str, '{"a": 1}', '{"a": 1}'),
        (str, '<think>hm</think>\n{"value": "x"}', "x"),
        (int, 'Here:\n```json\n{"value": 3}\n```', 3),
        (Book, '```json\n{"title": "t"}\n```', Book(title="t")),
        (Book | None, '{"title": "t"}', Book(title="t")),
        (Literal["a", "b"], "a", "a"),
        (list[int], "[1, 2]", [1, 2]),
        (str, 'Here it is: {"value": "Lima"} Anything else?', "Lima"),
        (str, 'First {"value": "Quito"}, but no: {"value": "Lima"}', "Lima"),
        (str, "Perhaps Quito? No.</think>Lima", "Lima"),
        (str, '[THINK]Perhaps {"value": "Quito"}?[/THINK]Lima', "Lima"),
        (str, "<thinking>Hm.</thinking> Lima", "Lima"),
        (str, '{"value": "End it with </think>Then answer."}', "End it with </think>Then answer."),
        *((str, text, text) for text in ("The tag </think> ends it.", "Write `</think>`", "```\n</think>\n```")),
        (str, '{"value": "<reasoning>\nA\n</reasoning>\nB"}', "<reasoning>\nA\n</reasoning>\nB"),
        (str, 'Send {"a": 1} to it.', 'Send {"a": 1} to it.'),
        (Book, 'Sure! {"title": "t"} Enjoy.', Book(title="t")),
        (Book, '{"value": {"title": "t"}}', Book(title="t")),
        (list[Book], 'These: [{"title": "t"}].', [Book(title="t")]),
        (str, '{"value": 1235}', "1235"),
        (str, '{"value": 3.10}', "3.10"),
        (Literal["1", "2"], '{"value": 2}', "2"),
        (list[Book] | None, '{"value": [{"title": 1984, "default": 2}]}', [Book(title="1984", default=2)]),
        (dict[str, str | int], '{"a": 1}', {"a": 1}),
        *(
            (str, text, text)
            for text in (
                'POST {"value": 5} to it.',
                'Use:\n```json\n{"name": "wait", "value": "30s"}\n```\nThen restart.',
                "Good.\n<reasoning>\nBecause.\n</reasoning>\nShip it.",
            )
        ),
        *(
            (str, text, "Lima")
            for text in (
                "I could write ```json first.\n</think>\nLima",
                '"Peru" is on a 5" sign.\n</think>\nLima',
                "<think>Use <reasoning>x</reasoning> tags?</think>Lima",
                "Lima\n<think>I hope.</think>",
                "<|channel|>analysis<|message|>Quito?<|end|><|start|>assistant<|channel|>final<|message|>Lima",
                "◁think▷Quito?◁/think▷<answer>Lima</answer>",
            )
        ),
        (Book, '{"title": "t"} I left out {"confidence": 0.9}.', Book(title="t")),
        (list[str], '{"value": [3.10, 1e3]}', ["3.10", "1e3"]),
        (dict[str, str], '{"price": 12.50}', {"price": "12.50"}),
        (dict[str, Any], '{"price": 12.50}', {"price": 12.5}),
        (Decimal, '{"value": 12345678901234567.89}', Decimal("12345678901234567.89")),
        (Any, '{"a": 1}', {"a": 1}),
    ],
)
async def test_predict_reads_replies_as_models_write_them(annotation, reply, expected):
    assert await returning(annotation, PredictStrategy())(llm=FakeLLMClient.simple_message(reply)) == expected


async def test_an_object_with_none_of_the_fields_is_not_an_empty_result(model):
    class Place(BaseModel):
        city: str | None = None

    llm = model('{"result": {"city": "Quito"}}', '{"city": "Lima"}')
    assert (await returning(Place, PredictStrategy())(llm=llm)).city == "Lima"
    assert "none of the fields of Place: city" in llm.requests[1]["messages"][-1]["content"]


async def test_text_that_came_as_a_float_is_asked_for_again_and_keeps_its_zeros(model):
    class Release(BaseModel):
        version: str
        share: float

    llm = model('{"version": 3.10, "share": 0.5}', '{"version": "3.10", "share": 0.5}')
    assert await returning(Release, PredictStrategy())(llm=llm) == Release(version="3.10", share=0.5)
    assert "version" in llm.requests[1]["messages"][-1]["content"]


async def test_a_refusal_is_quoted_and_asked_about_only_twice():
    llm = FakeLLMClient([LLMResponse(None, "I cannot help with {that}", [], "content_filter", {})] * 2)
    with pytest.raises(GenerationError, match="It said: 'I cannot help"):
        await returning(str, PredictStrategy())(llm=llm)


@pytest.mark.parametrize(
    "bad", ['{"value": "cut off', "{'value': 'odd'}", "", '{"value": true}', 'So: {"value": "cut', "<think>On and on"]
)
async def test_predict_never_takes_a_broken_reply_as_text(model, bad):
    assert await returning(str, PredictStrategy())(llm=model(bad, value("good"))) == "good"


async def test_predict_gives_up_on_a_model_that_runs_past_its_limit_twice():
    def ask(cut_offs):
        looping = LLMResponse(None, '{"value": "and on, and on', [], "length", {})
        replies = [*[looping] * cut_offs, LLMResponse(None, '{"value": "good"}', [], "stop", {})]
        return returning(str, PredictStrategy())(llm=FakeLLMClient(replies))

    assert await ask(1) == "good"
    with pytest.raises(GenerationError, match="cut off twice"):
        await ask(2)


@pytest.mark.parametrize(
    "reply",
    [
        result(1235),
        "Hm.</think>1235",
        'Here it is: {"value": "1235"}',
        'return_result("1235")',
        "So:\n```python\nx = 1235\nreturn_result(str(x))\n```",
        '<function=return_result>{"result": "1235"}</function>',
        "<tool_call><function=execute_python><parameter=code>\nreturn '1235'\n</parameter></function></tool_call>",
        '[TOOL_CALLS]return_result[ARGS]{"result": "1235"}',
        '<tool_call>{"name": "return_result", "arguments": "{\\"result\\": \\"1235\\"}"}</tool_call>',
        '<tool_call>\n{"name": "return_result", "arguments": {"result": "1235"}}\n</tool_call>',
        '[TOOL_CALLS][{"name": "execute_python", "arguments": {"code": "return_result(str(1235))"}}]',
    ],
)
async def test_codeact_reads_replies_as_models_write_them(model, reply):
    assert await returning(str, CodeActStrategy())(llm=model(reply)) == "1235"


async def test_predict_feeds_the_error_back_and_then_gives_up(model):
    llm = model(lambda request: value(-1))
    with pytest.raises(GenerationError, match="2 attempts"):
        await returning(Annotated[int, Field(gt=0)], PredictStrategy(PredictConfig(max_retries=2)))(llm=llm)
    assert len(llm.requests) == 2
    assert "greater than 0" in llm.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("annotation", [None, Live, Callable])
async def test_predict_refuses_what_json_cannot_give(annotation):
    with pytest.raises(GenerationError, match="use CodeAct"):
        await returning(annotation, PredictStrategy())(llm=FakeLLMClient())


async def test_local_and_later_classes_resolve_under_postponed_annotations(model):
    class Local(BaseModel):
        n: int

    class A(Agent):
        class Inner(BaseModel):
            m: int

        async def pair(self) -> tuple[Local, Inner, A]: ...

    agent = A(llm=model(cell("return_result((Local(n=1), Inner(m=2), self))")))
    assert await agent.pair() == (Local(n=1), A.Inner(m=2), agent)


@pytest.mark.parametrize(
    "replies",
    [
        [cell("return_result(Book(title='t'))")],
        [cell("return_result(title='t')")],
        [cell("if True:\n    return {'title': 't'}")],
        [cell("try:\n    return_result(title='t')\nexcept:\n    pass\nraise ValueError")],
        [cell("book = Book(title='t')\nbook"), result("book")],
        [result('{"title": "t"}')],
        [result("{'title': 't'}")],
        [result("Book(title='t')")],
        [tools(("return_result", {"title": "t"}))],
        ['{"title": "t"}'],
    ],
)
async def test_every_way_of_finishing_meets_the_postconditions(model, replies):
    seen = []

    def second_time(agent, book, call):
        seen.append(book)
        if len(seen) == 1:
            raise InvariantError("try once more")

    llm = model(*replies, *replies)
    assert await returning(Book, CodeActStrategy(CodeActConfig(postconditions=[second_time])))(llm=llm) == seen[0]
    assert seen == [Book(title="t")] * 2
    assert "try once more" in prompt_of(llm.requests[-1])


async def test_a_live_object_is_returned_as_itself(model):
    class A(Agent):
        async def pick(self, options: list[Live]) -> Live: ...

    options = [Live(), Live()]
    llm = model(cell("return_result(5)"), cell("best = options[1]"), result("best"))
    assert await A(llm=llm).pick(options) is options[1]
    assert "instance of Live" in last_output(llm.requests[1])


async def test_protocols_and_self_can_be_returned(model):
    class Sized(Protocol):
        def __len__(self) -> int: ...

    class A(Agent):
        async def sized(self) -> Sized: ...

        async def same(self) -> Self: ...

    agent = A(llm=model(cell("return [1]"), cell("return 1"), cell("return self")))
    assert [await agent.sized(), await agent.same()] == [[1], agent]


async def test_each_class_is_described_once(model):
    class A(Agent):
        async def pick(self) -> tuple[Book, Point]: ...

        def shelve(self, book: Book):
            pass

    llm = model(result([{"title": "t"}, {"x": 1}]))
    await A(llm=llm).pick()
    assert [prompt_of(llm.requests[0]).count(f"class {name}") for name in ("Book", "Point", "Row")] == [1, 1, 1]


def test_a_result_in_text_runs_no_code(tmp_path):
    for text in ("open('made', 'w')", "Book(title=open('made', 'w').name)"):
        with pytest.raises(ValidationError):
            ResultType(Book, "m").validate(text, {"open": open})
    assert not (tmp_path / "made").exists()


RESULT_TYPES = [ResultType(annotation, "m") for annotation in (Book, list[int], Point, int | None, Live)]


@given(st.text("[]{}(),:='\"`\n 1x*\0") | st.text())
def test_any_text_is_a_result_or_a_complaint(text):
    for result_type in RESULT_TYPES:
        try:
            result_type.validate(text)
        except ValidationError as error:
            assert result_type.name in str(error)


async def test_conditions_run_under_predict(model):
    def not_blank(agent, call):
        assert (call.method_name, call.return_type, call.docstring) == ("size", int, "Measure.")
        if not call.kwargs["text"]:
            raise InvariantError("blank")

    def even(agent, number, call):
        if number % 2:
            raise InvariantError("must be even")

    class A(Agent):
        @strategy(PredictStrategy(PredictConfig(preconditions=[not_blank], postconditions=[even])))
        async def size(self, text: str) -> int:
            """Measure."""
            ...

    llm = model(value(1), value(2))
    with pytest.raises(InvariantError, match="blank"):
        await A(llm=llm).size("")
    assert not llm.requests
    assert await A(llm=llm).size("ab") == 2


async def test_a_faulty_condition_is_not_blamed_on_the_model(model):
    config = CodeActConfig(postconditions=[lambda agent, result, call: 1 / 0])
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        await returning(int, CodeActStrategy(config))(llm=model(cell("return_result(1)")))


async def test_a_users_own_strategy_is_validated_too():
    class Constant(Strategy):
        async def run(self, call):
            return "4"

    def odd(agent, number, call):
        if not number % 2:
            raise InvariantError("must be odd")

    assert await returning(int, Constant())(llm=FakeLLMClient()) == 4
    with pytest.raises(GenerationError, match="must be odd"):
        await returning(int, Constant(StrategyConfig(postconditions=[odd])))(llm=FakeLLMClient())
