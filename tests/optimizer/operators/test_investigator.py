"""The reflector as a confined agent. Its workers are real, and its model is scripted."""

from pathlib import Path

import pytest

from nooa_opt.broker.core import CallRefused
from nooa_opt.errors import LimitReached
from nooa_opt.operators.investigator import LAST_TURN, Investigator
from nooa_opt.operators.reflect import Reflect
from nooa_opt.records import Exchange
from nooa_opt.settings import Settings
from tests.support.model_server import cell
from tests.support.situations import Story, fenced
from tests.support.sources import AGENT, edited

CHILD = edited(("Choose the team.", "Pick one."))


@pytest.fixture
async def reflect():
    Path("notes.txt").write_text("granted to the agent")
    async with Investigator(Settings(agent="agent.py", allow_read=("notes.txt",)), ()) as investigator:
        yield lambda story: Reflect(investigator.ask).propose(story.situation())


async def test_it_can_look_into_the_run_try_an_edit_and_return_it_from_a_cell(reflect):
    look = (
        "print((await self.results()).groupby('candidate').score.mean(), await self.trace('t3'), await self.manual())"
    )
    look += "\nprint('Files:', *await self.files())"
    trial = f"edit = {CHILD!r}\nprint(await self.try_edit(edit, ['t2']))"
    story = Story(AGENT, cell(f"{look}\n{trial}"), cell("return_result('Be brief\\n```python\\n' + edit + '```')"))
    proposal = await reflect(story)
    assert all(
        text in story.prompt
        for text in ("c0    0.5", "message number 3", "- Limits: ", "Scores: t2 1", "Files: agent.py")
    )
    assert (proposal.source, proposal.reason) == (CHILD, "Be brief")
    assert (proposal.shown, proposal.targets) == ({"t0", "t1", "t2", "t3"}, {"t0", "t1"})


async def test_a_plain_edit_ends_it_at_once_with_the_pictures_and_braces_as_they_were(reflect):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    story = Story(AGENT, fenced(CHILD), objective="Mind {self._run} and {1 + 1}.")
    story.exchanges = [Exchange("big", [{"role": "user", "content": [picture]}], {"content": "{2 + 2}"})]
    assert (await reflect(story)).source == CHILD
    assert len(story.asked) == 1
    assert picture in story.asked[0][-1]["content"]
    assert all(text in story.prompt for text in ("Mind {self._run} and {1 + 1}.", "{2 + 2}"))


async def test_it_gets_no_hidden_task_and_none_of_the_agents_grants_and_must_answer_by_its_last_turn(reflect):
    read = f"print(open({str(Path('notes.txt').absolute())!r}).read())"
    story = Story(AGENT, cell("await self.tasks(['t9'])"), cell(read), fenced(CHILD))
    assert (await reflect(story)).source == CHILD
    assert "There is no open task 't9'" in story.prompt
    assert "PermissionError" in story.prompt
    assert story.prompt.endswith(LAST_TURN)
    assert story.options["tool_choice"] == "none"


@pytest.mark.parametrize("edit", [CHILD, fenced(CHILD)])
async def test_an_edit_that_it_tried_is_kept_when_its_reply_cannot_be_paid_for(reflect, edit):
    story = Story(AGENT, cell(f"await self.try_edit({edit!r}, ['t2'])"), LimitReached("it reached --budget"))
    proposal = await reflect(story)
    assert (proposal.source, "t2" in proposal.shown) == (CHILD, True)
    with pytest.raises(LimitReached):
        await reflect(Story(AGENT, cell("await self.results()"), LimitReached("it reached --budget")))


async def test_a_server_that_takes_no_tools_gets_a_single_call(reflect):
    story = Story(AGENT, CallRefused("tools are not supported"), fenced(CHILD))
    assert (await reflect(story)).source == CHILD
    assert "tools" not in story.options
