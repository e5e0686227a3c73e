import math
import re
from dataclasses import replace

import pytest

from nooa_opt.broker.core import CallRefused
from nooa_opt.operators.reflect import Reflect
from nooa_opt.operators.reflector import MOST_ROOM
from nooa_opt.operators.traces import quoted
from nooa_opt.records import Exchange, Rejection, Rollout, ToolCall, Trace
from nooa_opt.rewrite.edits.replies import read_reply
from nooa_tasks import Task
from tests.support.model_server import cell
from tests.support.situations import Story, fenced
from tests.support.sources import AGENT, edited

CHILD = edited(("Choose the team.", "Pick one."))


async def test_it_shows_the_source_then_the_failures_and_lists_just_those_tasks():
    story = Story(AGENT, fenced(CHILD), objective="Never guess billing.")
    proposal = await Reflect().propose(story.situation())
    assert (proposal.source, proposal.reason, proposal.parents) == (CHILD, "Because of the cause.", ("c0",))
    assert read_reply(story.prompt).blocks[0] == AGENT
    assert (proposal.shown, proposal.targets) == (story.tasks_in_prompt, {"t0", "t1"})
    assert all(text in story.prompt for text in ("feedback 0", "[from big] shipping", "Never guess billing."))


async def test_every_prompt_of_a_run_starts_alike():
    story = Story(AGENT, "", "")
    await Reflect().propose(story.situation())
    await Reflect().propose(story.situation(story.add(CHILD, accepted=True).id))
    assert story.asked[0][0] == story.asked[1][0]


@pytest.mark.parametrize(("left", "told"), [(37.5, ["37"]), (620, ["620"]), (5000, []), (math.inf, [])])
async def test_the_reflector_is_told_when_few_rollouts_are_left(left, told):
    story = Story(AGENT, "")
    await Reflect().propose(replace(story.situation(), spare_rollouts=lambda: left))
    assert re.findall(r"only about (\S+) more runs", story.prompt) == told


def test_a_trace_shows_the_calls_of_marked_tools():
    call = ToolCall("Refunds.issue", {"cents": 900}, "declined", "replayed")
    text = quoted(Rollout("c0", "t0", 0, 0.0), Trace({}, "", "", tool_calls=(call,)), AGENT, 2000)
    assert '[tool Refunds.issue] {"cents":900} gave declined' in text


def test_it_needs_a_reflector():
    assert Reflect().applies(Story().situation())
    assert not Reflect().applies(Story(reflector=None).situation())


async def test_fences_in_the_source_or_a_task_cannot_end_their_quotation():
    source = edited(("billing: charges", "```json\n        {}\n        ```"))
    story = Story(source, "")
    story.exchanges = [Exchange("big", [], {"content": "\n```\n```python\nLIMIT = 0\n```"})]
    await Reflect().propose(story.situation())
    assert read_reply(story.prompt).blocks == (source,)


async def test_a_trace_does_not_repeat_the_source_or_the_inputs():
    story = Story(AGENT, "")
    message = "A long message, which the prompt should hold only once."
    story.tasks["t0"] = Task("t0", {"message": message}, "billing")
    turns = [("system", "Runtime words"), ("user", "an example"), ("assistant", "billing"), ("user", repr(message))]
    story.exchanges = [Exchange("big", [{"role": role, "content": text} for role, text in turns], cell("x = 1\nx"))]
    await Reflect().propose(story.situation())
    first = story.prompt.split("A failure")[1]
    assert first.count(message) == 1
    assert "x = 1\nx" in first
    assert not any(text in first for text in ("Runtime words", "an example"))


async def test_huge_traces_are_cut_to_the_window_and_keep_their_ends_and_feedback():
    story = Story(AGENT, "")
    story.exchanges = [Exchange("big", [], {"content": f"turn {n} " + "x" * 5000}) for n in range(500)]
    await Reflect().propose(story.situation())
    assert len(story.prompt) < MOST_ROOM
    assert all(text in story.prompt for text in ("turn 0 ", "turn 499 ", "feedback 0", "feedback 1"))


async def test_a_long_source_leaves_the_traces_whole():
    story = Story(AGENT + "".join(f"RULE_{n} = {n}\n" for n in range(4000)), "")
    story.exchanges = [Exchange("big", [], {"content": "x" * 4000})]
    await Reflect().propose(story.situation())
    assert "x" * 4000 in story.prompt


async def test_an_overflow_is_retried_with_less_and_any_other_refusal_is_a_rejection():
    story = Story(AGENT, CallRefused("too long", "context_overflow"), fenced(CHILD), CallRefused("no", "filtered"))
    story.exchanges = [Exchange("big", [], {"content": "x" * 50_000})]
    assert (await Reflect().propose(story.situation())).source == CHILD
    assert len(str(story.asked[1][-1])) < 0.6 * len(str(story.asked[0][-1]))
    assert "refused the request: no" in (await Reflect().propose(story.situation())).why


@pytest.mark.parametrize(("reply", "why"), [(None, "empty"), ((fenced(CHILD), "length"), "cut off")])
async def test_an_empty_or_unfinished_reply_is_a_rejection(reply, why):
    story = Story(AGENT, reply)
    rejection = await Reflect().propose(story.situation())
    assert isinstance(rejection, Rejection)
    assert why in rejection.why
    assert rejection.shown == story.tasks_in_prompt


async def test_examples_that_a_new_docstring_leaves_out_are_kept():
    example = (
        "billing: charges\n",
        "billing: charges\n\n        >>> await self.route(message='Hi')\n        'billing'\n",
    )
    proposal = await Reflect().propose(Story(edited(example), fenced(CHILD)).situation())
    assert proposal.source == edited(example, source=CHILD)


async def test_it_is_told_the_scope():
    story = Story(AGENT, "", only=("docstring",), freeze=("clean",))
    await Reflect().propose(story.situation())
    assert "Leave Triage.clean exactly as written.\nChange nothing but: docstrings." in story.prompt


async def test_it_is_told_the_model_the_score_the_rubric_and_what_each_edit_rests_on():
    story = Story(AGENT, "", rubric="Be polite.")
    story.add(CHILD, reason="Shorter wording\nIt rambled.")
    kept = story.add(CHILD + "\n", reason="Name the teams", accepted=True)
    await Reflect().propose(story.situation(kept.id))
    assert "c1, dropped: Shorter wording. Result: broke 2 tasks." in story.prompt
    assert "c2, in this source: Name the teams." in story.prompt
    assert all(text in story.prompt for text in ("runs on big", "20% to 80%", "900 tokens", "Be polite."))


async def test_many_failures_come_with_a_pass_which_is_no_target():
    story = Story(AGENT, fenced(CHILD))
    story.tasks |= {f"t{n}": Task(f"t{n}", {"message": f"message number {n}"}, "billing") for n in range(4, 8)}
    story.rollouts += [Rollout("c0", f"t{n}", 0, 0.0) for n in range(4, 8)]
    proposal = await Reflect().propose(story.situation())
    assert proposal.targets == {"t0", "t1", "t4", "t5", "t6", "t7"}
    assert proposal.shown == story.tasks_in_prompt == proposal.targets | {"t2"}


async def test_a_stalled_search_asks_for_another_design():
    story = Story(AGENT, "", "")
    for stalled in (False, True):
        await Reflect().propose(story.situation(stalled=stalled))
        assert ("try another design" in story.prompt) == stalled


async def test_a_diagnosis_with_no_edit_is_a_finding_but_a_patch_is_a_rejection():
    story = Story(AGENT, "The labels look wrong.", "Fix it.\n```diff\n-a\n+b\n```")
    finding, patch = [await Reflect().propose(story.situation()) for _ in range(2)]
    assert (finding.finding, finding.why, finding.draft) == (True, "The labels look wrong.", "")
    assert (patch.finding, "no diff" in patch.why) == (False, True)


async def test_it_sees_a_tasks_pictures_unless_it_refuses_them():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    story = Story(AGENT, CallRefused("This model takes no images."), fenced(CHILD))
    story.exchanges = [Exchange("big", [{"role": "user", "content": [picture]}], {"content": "x"}, "A.run > B.look")]
    assert (await Reflect().propose(story.situation())).source == CHILD
    assert picture in story.asked[0][1]["content"]
    assert "base64" not in story.prompt
    assert "[A.run > B.look to the model]" in story.prompt


async def test_a_first_edit_for_labels_sees_more_labelled_tasks_and_repeated_turns_only_once():
    story, turn = Story(AGENT, fenced(CHILD)), "The same long guess. " * 9
    story.exchanges = [Exchange("big", [], {"content": turn})]
    proposal = await Reflect().propose(story.situation())
    assert '"billing": "message number 3"' in story.prompt
    assert proposal.shown == set(story.tasks)
    assert story.prompt.count(turn) == 1
