from dataclasses import replace

import pytest

from nooa_opt.operators.distil import Distil
from nooa_opt.operators.merge import Merge
from nooa_opt.operators.repair import Repair
from nooa_opt.records import Exchange, Rejection, Rollout
from nooa_opt.rewrite.gates.checks import DUPLICATE
from tests.support.model_server import cell
from tests.support.situations import Story, fenced
from tests.support.sources import AGENT, edited

REWORD, LOWER = ("Choose the team.", "Pick one."), ("strip()", "lower()")
CODEACT = edited(("    @strategy(PredictStrategy())\n", ""))
CLEAN = "def clean(self, message: str) -> str:\n    return message.strip()\n"


async def test_repair_mends_a_gated_file_where_it_stands():
    story = Story(AGENT, fenced(CLEAN), freeze=("clean",))
    broken = Rejection("reflect", "c0", "Triage.clean is frozen.", edited(REWORD, LOWER), frozenset({"t0"}))
    proposal = await Repair().propose(story.situation(broken=broken))
    assert (proposal.source, proposal.parents, proposal.shown) == (edited(REWORD), ("c0",), {"t0"})
    assert all(text in story.prompt for text in ("is frozen", "message.lower()", "message.strip()"))


async def test_repair_shows_a_reply_that_could_not_be_applied():
    story = Story(AGENT, fenced(edited(REWORD)))
    broken = Rejection("distil", "c0", "It does not parse.", fenced("def route(self\n"))
    proposal = await Repair().propose(story.situation(broken=broken))
    assert (proposal.source, proposal.goal) == (edited(REWORD), "cost")
    assert "def route(self\n" in story.prompt


async def test_repair_builds_on_a_candidate_that_crashed_and_shows_one_crash():
    story = Story(AGENT, fenced(CLEAN))
    broken = story.add(edited(REWORD, ("strip()", "strap()")))
    story.rollouts += [Rollout(broken.id, task, 0, 0, "AttributeError: strap", crashed=True) for task in ("t2", "t3")]
    proposal = await Repair().propose(story.situation(broken=broken))
    assert (proposal.source, proposal.parents) == (edited(REWORD), (broken.id,))
    assert proposal.shown == story.tasks_in_prompt == {"t2"}
    assert "AttributeError: strap" in story.prompt


@pytest.mark.parametrize(
    ("broken", "applies"),
    [
        (None, False),
        (Rejection("reflect", "c0", "Why.", "draft"), True),
        (Rejection("reflect", "c0", "The reply is empty.", ""), False),
        (Rejection("reflect", "c0", DUPLICATE, AGENT), False),
        (Rejection("repair", "c0", "Why.", "draft"), False),
    ],
)
def test_repair_applies_only_where_there_is_something_to_mend(broken, applies):
    assert Repair().applies(Story().situation(broken=broken)) == applies


WORDY = edited(("billing: charges", "Be careful. " * 150))


@pytest.mark.parametrize(
    ("story", "applies"),
    [
        (Story(), False),
        (Story(CODEACT, calls=4), True),
        (Story(CODEACT, calls=4, reflector=None), False),
        (Story(CODEACT, calls=4, only=("docstring",)), False),
        (Story(calls=3), True),
        (Story(edited(("route(self, message: str) -> Team", "route(self, message: str) -> int"))), True),
        (Story(WORDY, tokens=700), True),
        (Story(WORDY, tokens=7000), False),
    ],
)
def test_distil_applies_only_where_there_is_waste(story, applies):
    assert Distil().applies(story.situation()) == applies


async def test_distil_shows_good_work_and_repeated_cells_and_then_gives_up():
    story = Story(CODEACT, fenced(AGENT), calls=4)
    story.exchanges = [Exchange("big", [], cell("words = message.lower().strip().split()"))]
    proposal = await Distil().propose(story.situation())
    assert (proposal.goal, proposal.shown) == ("cost", story.tasks_in_prompt)
    assert proposal.shown == {"t2", "t3"}
    assert "same cell for 2 tasks:\n```text\nwords = message.lower().strip().split()" in story.prompt
    story.add(AGENT, operator="distil")
    story.add(AGENT + "\n", operator="distil")
    assert not Distil().applies(story.situation())


def test_edits_that_merge_cleanly_are_left_to_stacking():
    story = Story()
    parent, mate = story.add(edited(REWORD), accepted=True), story.add(edited(LOWER))
    assert not Merge().applies(story.situation(parent.id, mate=mate))


async def test_merge_asks_the_reflector_to_settle_a_conflict():
    settled = edited(("Choose the team.", "Pick one, with care."))
    story = Story(AGENT, fenced(settled))
    parent, mate = story.add(edited(REWORD), accepted=True), story.add(edited(("Choose the team.", "Take care.")))
    situation = story.situation(parent.id, mate=mate)
    assert Merge().applies(situation)
    assert not Merge().applies(replace(situation, models=replace(story.models, reflector=None)))
    assert (await Merge().propose(situation)).source == settled
    assert all(text in story.prompt for text in ("Take care.", "Both versions changed Triage.route"))
