import asyncio
import itertools
import json
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa import Agent, CodeActStrategy, Context, DynamicContext, EventQuery, PredictStrategy, hidden, spec, strategy
from nooa.agentdoc import doc
from nooa.agents import MethodSummarizer, TokenBudgetSummarizer
from nooa.config import CodeActConfig, MethodSummarizerConfig, TokenBudgetConfig, TruncationConfig
from nooa.context_blocks import ScopedContext
from nooa.events import Message
from nooa.prompting.examples import split_examples
from nooa.prompting.templates import expand
from nooa.strategies import briefing
from nooa.unifiedllm import FakeLLMClient, ProviderError
from tests.support.model_server import Raw, cell, prompt_of, value
from tests.support.replies import OVERFLOW, assert_alternates, assert_well_formed, last_output, result


class Clerk(Agent):
    """You work at {self.shop}."""

    shop: str = "Acme"
    pin: Annotated[int, hidden] = 4321

    @strategy(PredictStrategy())
    async def route(self, message: str, urgent: bool = False) -> str:
        """Choose a team.

        >>> await self.route('Où est {{ça}}?')
        'shipping'
        >>> await self.route(urgent=True, message='Refund')
        'billing'
        """
        ...

    @strategy(PredictStrategy())
    async def note(self, text: str) -> int:
        """Note it."""
        ...

    async def work(self, size: int = 1) -> int:
        """Do the work.

        >>> await self.work(2)
        4
        """
        ...

    async def both(self):
        return [await self.note("first"), await self.note("second")]


def contents(request):
    return [message["content"] for message in request["messages"]]


async def five():
    return 5


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{n} {n:03} {s!r} {len(s)} {s[0:1]} {n:{n}}", "2 002 'ab' 2 a  2"),
        ("{five()} {{n}}", "5 {n}"),
        ("a { b {n} } c }", "a { b {n} } c }"),
        ("open { then {n}", "open { then 2"),
        ('{"a":1} {"a": {"b": n}} {1, 2} {}', '{"a":1} {"a": {"b": n}} {1, 2} {}'),
        ("{missing} {nothing} {n.bad} {id} {json}", "{missing} {nothing} {n.bad} {id} {json}"),
        ("{braces}", "{n}"),
        ("{[n * i for i in range(2)]}", "[0, 2]"),
        ("{object()}", "<object object>"),
    ],
)
async def test_templates_expand_and_leave_the_rest_as_text(template, expected):
    assert await expand(template, {"n": 2, "s": "ab", "five": five, "nothing": None, "braces": "{n}"}) == expected


@given(st.text('{}:!a"[] \n\0'))
async def test_any_template_expands_and_escaped_text_comes_back_whole(text):
    assert len(await expand(text, {})) <= len(text)
    assert await expand(text.replace("{", "{{").replace("}", "}}"), {"a": 1}) == text


async def test_the_nearest_class_docstring_is_the_system_prompt(model):
    class Silent(Clerk):
        shop = "Bolt"

    class Own(Clerk):
        """Be brief."""

    llm = model(value(1), value(1))
    await Silent(llm=llm).note("a")
    await Own(llm=llm).note("a")
    assert [contents(request)[0] for request in llm.requests] == [
        "You work at Bolt.\n\nNote it.",
        "Be brief.\n\nNote it.",
    ]


@pytest.mark.parametrize(
    ("docstring", "system", "asked"),
    [
        ("Rate it.\n\n1 is poor.", "\n\nRate it.\n\n1 is poor.", "Rate it. "),
        ("Rate it, with\n1 for poor.", "\n\nRate it, with\n1 for poor.", "Rate it, with\n1 for poor. "),
        ("Rate it." * 60, "", "Rate it." * 60 + "\n\n"),
        ("Rate {text}.", "", "Rate Spam.\n\n"),
    ],
)
async def test_predicts_docstring_joins_the_system_prompt_if_it_is_fixed_and_has_a_summary(
    model, docstring, system, asked
):
    async def rate(text: str) -> int: ...

    rate.__doc__, llm = docstring, model(value(1))
    await strategy(PredictStrategy())(rate)("Spam", llm=llm)
    assert contents(llm.requests[0]) == [
        f"You are a careful assistant.{system}",
        f"{asked}Reply with JSON, where value is int.\n\ntext = 'Spam'",
    ]


async def test_examples_are_turns_in_the_real_calls_format_and_belong_to_that_call_only(model):
    llm = model(value("account"), value(1))
    agent = Clerk(llm=llm, context={"state": None})
    await agent.route("Locked out")
    await agent.note("x")
    assert contents(llm.requests[0])[1:] == [
        "Choose a team.\n\nmessage = 'Où est {ça}?'\nurgent = False",
        value("shipping"),
        "message = 'Refund'\nurgent = True",
        value("billing"),
        "message = 'Locked out'\nurgent = False",
    ]
    assert contents(llm.requests[1])[1:3] == [
        "Choose a team.\n\nmessage = 'Locked out'\nurgent = False",
        value("account"),
    ]
    assert "Refund" not in prompt_of(llm.requests[1])


@pytest.mark.parametrize("answer", ["two words", "[1,", "{[1]: 2}"])
def test_an_example_whose_result_is_no_literal_stays_text(answer):
    docstring = f"Route it.\n>>> route('a')\n{answer}"
    assert split_examples(docstring, "route") == (docstring, [])


async def test_codeact_lists_its_examples_once(model):
    llm = model(result(1), value(1))
    agent = Clerk(llm=llm)
    await agent.work()
    await agent.note("x")
    assert "Examples:\nsize=2 -> 4" in prompt_of(llm.requests[0])
    assert ">>>" not in prompt_of(llm.requests[0])
    assert "Examples" not in prompt_of(llm.requests[1])


async def test_requests_are_the_same_in_every_run_and_predict_knows_no_other_method(model):
    class Edited(Clerk):
        @strategy(PredictStrategy())
        async def route(self, message: str) -> int:
            """Quite different."""
            ...

    runs = []
    for cls in (Clerk, Clerk, Edited):
        llm = model(
            value(1), cell("print(self, self.events.query(), self.work, input)"), cell("self.events.query()"), result(1)
        )
        agent = cls(llm=llm)
        agent.thing = object()
        await agent.note("x")
        await agent.work()
        runs.append([json.dumps(request) for request in llm.requests])
    assert runs[0] == runs[1]
    assert runs[0][0] == runs[2][0]


async def test_each_turn_repeats_the_last_request_and_adds_what_has_changed(model):
    codes = ["self.sold = 1", "self.context['plan'] = 'go'", "pass", "del self.sold, self.context['plan']"]
    llm = model(*map(cell, codes), "hm", result(1), value(1))
    agent = Clerk(llm=llm)
    await agent.work()
    for before, after in itertools.pairwise(llm.requests):
        assert json.dumps(after["messages"][: len(before["messages"])]) == json.dumps(before["messages"])
        assert after["tools"] == before["tools"]
    assert contents(llm.requests[0])[-1].endswith("<state>\nself.shop = 'Acme'\n</state>")
    assert [contents(request)[-1].partition("Changed since last shown:\n")[2] for request in llm.requests[1:]] == [
        "<state>\nself.sold = 1\n</state>",
        "<plan>\ngo\n</plan>",
        "",
        "<state>\ndel self.sold\n</state>\n\n<plan>\n(removed)\n</plan>",
        "",
    ]
    await agent.note("x")
    assert (prompt_of(llm.requests[-1]).count("<state>"), "<plan>" in prompt_of(llm.requests[-1])) == (1, False)
    assert "4321" not in str(llm.requests)


async def test_old_versions_of_a_block_do_not_pile_up(model):
    llm = model(*(cell(f"self.context['board'] = '{n}' * 300") for n in range(9)), result(1))
    await Clerk(llm=llm, truncation=TruncationConfig(max_context_tokens=200)).work()
    assert max(prompt_of(request).count("<board>") for request in llm.requests) == 4
    for number, request in enumerate(llm.requests[1:]):
        assert str(number) * 300 in contents(request)[-1]
        assert "self.shop = 'Acme'" in prompt_of(request)


class Drawer:
    """Holds coins.

    It jams."""

    coins: int = 0

    def shake(self): ...


@pytest.mark.parametrize("prefix", [True, False])
async def test_a_class_that_a_block_documents_is_not_documented_again(model, prefix):
    class A(Agent):
        async def count(self, drawer: object) -> int: ...

    llm, drawer = model(result(1), result(1)), Drawer()
    drawer.coins = 5
    await A(llm=llm, context={"drawer": Context(doc(drawer), prefix=prefix)}).count(drawer)
    await A(llm=llm, context={"drawer": Context(doc(drawer, concise=True), prefix=prefix)}).count(drawer)
    assert [prompt_of(request).count("class Drawer") for request in llm.requests] == [1, 2]
    assert all("It jams." in prompt_of(request) for request in llm.requests)


async def test_parameters_can_be_hidden_described_and_cut(model):
    class A(Agent):
        @strategy(PredictStrategy())
        async def rate(
            self, key: Annotated[str, hidden], text: Annotated[str, "a review", spec(max_string=4)]
        ) -> int: ...

    llm = model(value(1))
    await A(llm=llm).rate("sesame", "abcdefgh" * 10)
    assert "sesame" not in str(llm.requests)
    assert all(text in prompt_of(llm.requests[0]) for text in ("text: a review", "str(len=80"))


async def test_predict_sends_arguments_whole_or_not_at_all(model):
    llm = model(value(1))
    await Clerk(llm=llm).note("x" * 100_000)
    assert "x" * 100_000 in prompt_of(llm.requests[0])
    with pytest.raises(ValueError, match="max_param_chars"):
        await Clerk(llm=llm).note("x" * 200_001)


async def test_blocks_go_first_or_last_and_expressions_are_evaluated_for_each_request(model):
    llm = model(cell("self.shop = 'Bolt'"), result(1))
    agent = Clerk(llm=llm, context={"rules": Context("No refunds.", prefix=True), "broken": DynamicContext("1 / 0")})
    agent.context.set("where", expr="self.shop.upper()")
    with pytest.raises(RuntimeError, match="no value until"):
        agent.context["where"]
    await agent.work()
    assert "<rules>\nNo refunds.\n</rules>" in contents(llm.requests[0])[0]
    assert all(text in contents(llm.requests[0])[-1] for text in ("ACME", "ZeroDivisionError"))
    assert "BOLT" in contents(llm.requests[1])[-1]
    assert agent.context["where"] == "BOLT"


def test_blocks_act_as_a_mapping():
    context = Clerk(llm=FakeLLMClient(), context={"a": 0, "b": [1], "c": Context(expr="1")}).context
    context["b"] = None
    assert (list(context), len(context), "b" in context, context.get("b", 7)) == (["a", "c"], 2, False, 7)
    assert (context.pop("a"), context.pop("a", None), context.pop("c"), len(context)) == (0, None, None, 0)
    with pytest.raises(SyntaxError):
        Context(expr="1 +")
    with pytest.raises(TypeError):
        Context("a", expr="b")


async def test_the_largest_block_is_evicted_whole(model):
    llm = model(value(1))
    blocks = {"huge": "z" * 500, "small": "keep me"}
    agent = Clerk(llm=llm, context=blocks, truncation=TruncationConfig(max_context_tokens=50))
    await agent.note("a")
    assert "keep me" in prompt_of(llm.requests[0])
    assert "zz" not in prompt_of(llm.requests[0])
    assert agent.context_stats.context_blocks_dropped == 1


async def test_scopes_layer_blocks_and_queries_and_carry_into_nested_calls(model):
    class Scoped(Clerk, context={"tone": "class"}, event_query=EventQuery.by_type("Message")):
        @strategy(context=ScopedContext({"tone": "decorator"}, EventQuery.current_call()))
        async def outer(self):
            await self.note("nested")
            await Clerk().note("child")
            with ScopedContext({"tone": "with"}, EventQuery()):
                await self.note("within")

    llm = model(lambda request: value(1))
    agent = Scoped(llm=llm)
    agent.event_manager.add(Message("hello"))
    await agent.outer()
    await agent.note("after")
    nested, child, within, after = map(prompt_of, llm.requests)
    assert ("\ndecorator\n" in nested, "hello" in nested) == (True, False)
    assert "<tone>" not in child
    assert all(text in within for text in ("\nwith\n", "hello", "'nested'"))
    assert ("\nclass\n" in after, "hello" in after, "'within'" in after, "'after'" in after) == (
        True,
        True,
        False,
        True,
    )


@pytest.mark.parametrize("count", range(5))
async def test_no_query_breaks_a_request_or_loses_the_task(model, count):
    llm = model(cell("1"), cell("2"), result(1), result(1))
    agent = Clerk(llm=llm, event_query=EventQuery.last_n(count))
    await agent.work()
    await agent.work()
    for request in llm.requests:
        assert_well_formed(request)
        assert_alternates(request)
        assert "Do the work." in prompt_of(request)


async def test_the_model_can_query_and_collapse_its_history(model):
    llm = model(
        cell("print('needle' * 3)"),
        cell("self.events.collapse('2', '4', 'I looked.')"),
        cell("[event.tag for event in self.events.query(type='PythonOutput', query='NEEDLEneedle')]"),
        result(1),
    )
    agent, tags = Clerk(llm=llm), []
    spec(agent, "events", hidden=False)
    agent.event_manager.on("PythonOutput", lambda event: tags.append(event.tag))
    await agent.work()
    assert "def collapse" in contents(llm.requests[0])[0]
    assert "needle" not in prompt_of(llm.requests[2])
    assert "I looked." in prompt_of(llm.requests[2])
    assert last_output(llm.requests[3]).startswith("Out[3]: ['4']\n")
    assert agent.events.keys()[:3] == ["1", "2..4", "5"]
    assert tags == ["4", "7", "10"]
    with pytest.raises(ValueError, match="Nothing can be collapsed"):
        agent.events.collapse("5", "1")


async def test_an_overflow_archives_the_oldest_events_and_goes_on(model):
    turns = iter([*(cell(f"print('{n}' * 900)") for n in range(8)), result(1)])
    llm = model(lambda request: OVERFLOW if len(prompt_of(request)) > 5000 else next(turns))
    agent = Clerk(llm=llm)
    assert await agent.work() == 1
    assert all(text in prompt_of(llm.requests[-1]) for text in ("Do the work.", "archived", "7" * 900))
    assert agent.events.query(query="0" * 900)
    for request in llm.requests:
        assert_well_formed(request)


async def test_an_overflow_with_nothing_to_archive_is_raised(model):
    agent = Clerk(llm=model(lambda request: OVERFLOW))
    agent.event_manager.add(Message("old"))
    with pytest.raises(ProviderError, match="context length"):
        await agent.note("a")
    assert len(agent.llm.requests) == 2


async def test_history_over_budget_is_summarized(model):
    llm, summarizer = model(*(cell(f"print('{n}' * 300)") for n in range(3)), result(1)), model(lambda r: "Printed.")
    agent = Clerk(llm=llm)
    TokenBudgetSummarizer.install(agent, config=TokenBudgetConfig(max_tokens=200, preserve_recent=1), llm=summarizer)
    await agent.work()
    assert "0" * 300 in prompt_of(summarizer.requests[0])
    assert "0" * 300 not in prompt_of(llm.requests[-1])
    assert all(text in prompt_of(llm.requests[-1]) for text in ("Do the work.", "Printed.", "2" * 300))
    assert_well_formed(llm.requests[-1])


async def test_finished_calls_are_summarized_and_a_failed_summary_loses_nothing(model):
    llm = model(value(1), "Noted one.", value(2), Raw(500))
    agent = Clerk(llm=llm)
    MethodSummarizer.install(agent, config=MethodSummarizerConfig(min_events=2))
    assert await agent.both() == [1, 2]
    assert ("Noted one." in prompt_of(llm.requests[2]), "'first'" in prompt_of(llm.requests[2])) == (True, False)
    assert agent.events.keys() == ["1..2", "3", "4"]


async def test_the_summary_of_a_nested_call_stays_from_its_host(model):
    llm = model(cell("await self.both()"), value(1), value(2), result(3))
    agent = Clerk(llm=llm)
    MethodSummarizer.install(agent, llm=model(lambda request: "Noted two."))
    await agent.work()
    assert agent.events.query(type="Summary", query="Noted two.")
    assert "Noted two." not in prompt_of(llm.requests[-1])


async def test_a_request_reads_only_the_events_that_are_new(model):
    read = []

    class Counted(Message):
        @property
        def text(self):
            read.append(self.content)
            return self.content

    agent = Clerk(llm=model(lambda request: value(1)))
    for number in range(5):
        agent.event_manager.add(Counted(f"note {number}"))
        await agent.note("x")
    assert all(f"note {number}" in prompt_of(agent.llm.requests[-1]) for number in range(5))
    assert set(read[read.index("note 3") :]) == {"note 3", "note 4"}


async def test_what_an_interceptor_edits_in_one_request_stays_out_of_the_next(model):
    async def stamp(request, proceed):
        for message in request.messages:
            message["content"] = f"{message['content']}!"
        return await proceed(request)

    agent = Clerk(llm=model(cell("1"), cell("2"), cell("3"), result(1)))
    agent.event_manager.intercept("llm_call", stamp)
    await agent.work()
    assert "Out[1]: 1!" in prompt_of(agent.llm.requests[-1])
    assert "!!" not in prompt_of(agent.llm.requests[-1])


async def test_an_event_that_is_edited_after_it_was_sent_is_sent_as_edited(model):
    agent, note = Clerk(llm=model(lambda request: value(1))), Message("The code is 1234.")
    agent.event_manager.add(note)
    for text in "abc":
        await agent.note(text)
    note.content = "The code is withheld."
    await agent.note("d")
    assert ["1234" in prompt_of(request) for request in agent.llm.requests] == [True, True, True, False]


async def test_what_interceptors_add_around_queued_calls_stays_with_each_call(model):
    async def annotate(call, proceed):
        agent.event_manager.add(Message(f"before {call.args[0]}"))
        await proceed(call)
        await asyncio.sleep(0)
        agent.event_manager.add(Message(f"after {call.args[0]}"))

    agent = Clerk(llm=model(lambda request: value(1)))
    agent.event_manager.intercept("agent_call", annotate)
    await asyncio.gather(agent.note("a"), agent.note("b"))
    await agent.note("c")
    added = [text for text in prompt_of(agent.llm.requests[-1]).splitlines() if text.startswith(("before", "after"))]
    assert added == ["before a", "after a", "before b", "after b", "before c"]


async def test_codeact_names_the_packages_that_are_installed_and_allowed(model, monkeypatch):
    monkeypatch.setattr(briefing, "_POPULAR_PACKAGES", ("numpy", "pandas", "not_installed"))

    @strategy(CodeActStrategy(CodeActConfig(restrictions={"restricted_imports": {"pandas"}})))
    async def work() -> int: ...

    await work(llm=(llm := model(result(1))))
    assert "Importable: the standard library, numpy\n" in prompt_of(llm.requests[0])
