from dataclasses import replace

import pytest

from nooa_opt.errors import BadInput
from nooa_opt.operators.tune import Tune
from nooa_opt.records import Exchange
from nooa_opt.rewrite.edits.knob_values import with_value
from nooa_opt.rewrite.syntax.changes import changes
from nooa_opt.rewrite.syntax.knobs import find_knobs
from nooa_tasks import Signature
from tests.support.projects import OneFileGates
from tests.support.situations import Story
from tests.support.sources import AGENT, SAVED_FORMS, edited

PREDICT = "@strategy(PredictStrategy())"
CONFIGS = ("strategy\n", "strategy\nfrom nooa.config import PredictConfig\n")
CODEACT = edited((f"    {PREDICT}\n", ""))
SAMPLED = edited(CONFIGS, (PREDICT, "@strategy(PredictStrategy(PredictConfig(temperature=0.7)))  # warm"))
NUMERIC = edited(("route(self, message: str) -> Team", "route(self, message: str) -> int"))
WITH_CLIENT = edited(("LIMIT = 3", "cheap = get_llm_client('small', api_base='x', max_tokens=80)\nLIMIT = 3"))


def marked(comment, value="3"):
    return edited(("3  # tries", f"{value}  # nooa-opt: tune {comment}"))


def knob(source, name):
    return next(knob for knob in find_knobs(source, ("big", "small")) if knob.name.startswith(name))


@pytest.mark.parametrize(
    ("source", "name", "value", "written"),
    [
        (AGENT, "strategy", "CodeActStrategy", "@strategy(CodeActStrategy())"),
        (AGENT, "llm", "small", '@strategy(PredictStrategy(), llm=get_llm_client("small"))'),
        (WITH_CLIENT, "llm", "small", "@strategy(PredictStrategy(), llm=cheap)"),
        (WITH_CLIENT, "max_tokens", 40, "api_base='x', max_tokens=40)"),
        (CODEACT, "strategy", "PredictStrategy", PREDICT),
        (CODEACT, "max_iterations", 5, "@strategy(CodeActStrategy(config=CodeActConfig(max_iterations=5)))"),
        (CODEACT, "max_stdout", 1000, "truncation=TruncationConfig(capture=CaptureConfig(max_stdout=1000)))"),
        (SAMPLED, "temperature", 0.0, "PredictConfig(temperature=0.0)))  # warm"),
        (SAMPLED, "strategy", "CodeActStrategy", "CodeActStrategy(config=CodeActConfig(temperature=0.7)))  # warm"),
        (marked("1..5"), "LIMIT", 5, "LIMIT = 5  # nooa-opt: tune 1..5"),
    ],
)
@pytest.mark.parametrize("saved", SAVED_FORMS[:4])
def test_a_value_is_written_back_and_read_again(source, name, value, written, saved):
    before = knob(saved(source), name)
    after = with_value(saved(source), before, value)
    assert written in after
    assert knob(after, name).value == value
    assert after == saved(with_value(source, before, value))
    assert {surface for change in changes(source, after) for surface in change.surfaces} >= {before.surface}
    gates = OneFileGates(source, Signature("Triage", "solve"), [], only=[before.surface])
    assert gates.objection(after, source) is None


@pytest.mark.parametrize(
    ("source", "choices"),
    [
        (marked("1..5"), (1, 2, 3, 4, 5)),
        (marked("[1, 3, 9]"), (1, 3, 9)),
        (marked("'a', 'b'", "'a'"), ("a", "b")),
        (marked("", "8"), (2, 4, 8, 16, 32)),
        (marked("", "True"), (False, True)),
        (marked("0..1", "0.5"), tuple(step / 20 for step in range(21))),
    ],
)
def test_a_marked_constant_gives_its_choices(source, choices):
    assert knob(source, "LIMIT").choices == choices


@pytest.mark.parametrize(
    "source", [marked("one to five"), marked("1-5"), marked("", "'a'"), marked("1..5", "len('a')")]
)
def test_a_mark_that_cannot_be_read_is_bad_input(source):
    with pytest.raises(BadInput, match="Line 9"):
        OneFileGates(source, Signature("Triage", "solve"), [])


@pytest.mark.parametrize(
    ("story", "applies"),
    [
        (Story(), False),
        (Story(models=("big", "small"), reflector=None), True),
        (Story(models=("big", "small"), freeze=("model",)), False),
        (Story(SAMPLED), True),
        (Story(SAMPLED, freeze=("route",)), False),
        (Story(CODEACT), True),
        (Story(CODEACT.replace("-> Team", "-> Callable")), False),
        (Story(marked("1..5")), True),
    ],
)
def test_it_applies_only_where_a_knob_can_matter(story, applies):
    assert Tune().applies(story.situation()) == applies


async def test_a_switch_to_codeact_is_offered_once_in_a_run():
    story = Story(NUMERIC)
    proposal = await Tune().propose(story.situation())
    assert "CodeActStrategy()" in proposal.source
    story.add(proposal.source, operator="tune")
    later = story.add(edited(("Choose", "Pick"), source=NUMERIC), accepted=True)
    assert not Tune().applies(story.situation(later.id))


def test_codeact_is_not_tried_where_judging_it_would_take_what_is_left():
    assert not Tune().applies(replace(Story(NUMERIC).situation(), spare_rollouts=lambda: 100))


async def test_a_cheaper_model_aims_at_cost_and_a_dearer_one_at_score():
    for models, goal in [(("big", "small"), "cost"), (("small", "big"), "score")]:
        assert (await Tune().propose(Story(models=models).situation())).goal == goal


@pytest.mark.parametrize("best", [15, 85])
async def test_the_study_is_rebuilt_from_the_run_and_tries_new_values_near_the_best(best):
    story, tried = Story(marked("0..100", "50")), (5, 15, 30, 70, 85, 95)
    for value in tried:
        story.add(marked("0..100", str(value)), operator="tune", gain=(35 - abs(value - best)) / 100)
    values = [knob((await Tune().propose(story.situation())).source, "LIMIT").value for _ in range(12)]
    assert not {50, *tried} & set(values)
    assert sum(abs(value - best) <= 25 for value in values) >= 10


@pytest.mark.parametrize(
    ("value", "choices"),
    [("-4", (-16, -8, -4, -2, -1)), ("4e-7", (1e-7, 2e-7, 4e-7, 8e-7, 1.6e-6)), ("1", (1, 2, 4))],
)
def test_a_bare_mark_spans_a_quarter_to_four_times_any_number(value, choices):
    assert knob(marked("", value), "LIMIT").choices == choices


def test_a_range_on_a_text_is_refused():
    with pytest.raises(BadInput, match="a number's range"):
        find_knobs(marked("1..5", "'short'"), ())


def test_a_range_of_tiny_numbers_keeps_its_steps():
    choices = knob(marked("0..0.000002", "1e-6"), "LIMIT").choices
    assert (len(choices), choices[1], choices[-1]) == (21, 1e-7, 2e-6)


@pytest.mark.parametrize(
    ("messages", "reply", "turned"),
    [
        ([{"role": "user", "content": "x" * 5000}], "ok", set()),
        ([{"role": "tool", "content": "x" * 5000}], "ok", {"max_stdout"}),
        ([], "x" * 400, {"max_tokens"}),
    ],
)
async def test_a_limit_is_turned_only_if_a_trace_has_hit_it(messages, reply, turned):
    limited = "@strategy(CodeActStrategy(CodeActConfig(max_tokens=100)))"
    story = Story(edited((PREDICT, limited), ("-> Team", "-> Callable")))
    story.exchanges, reasons = [Exchange("big", messages, {"content": reply})], []
    while Tune().applies(story.situation()):
        proposal = await Tune().propose(story.situation())
        reasons.append(story.add(proposal.source, operator="tune", reason=proposal.reason).reason)
    assert {reason.split()[1] for reason in reasons} == turned
