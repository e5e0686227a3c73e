"""What a project's run shows of its files, and how it builds and calls the agent."""

import pytest

from nooa_opt.rollout.run_setup import open_setup
from tests.support.suites import agent, rollouts, settings_for, write

SUITE = """
    from pathlib import Path
    import parlour.tone

    lines = Path(__file__).with_name("golden.txt").read_text().split()
    tasks = [{"text": line[::-1], "expected": line} for line in lines]
"""


async def shown_files(**options):
    async with open_setup(settings_for("parlour/suite.py", **options)) as setup:
        return {*setup.files, *setup.readable}


@pytest.fixture
def parlour():
    write("parlour/suite.py", SUITE)
    write("parlour/golden.txt", "one two three four")
    write("parlour/tone.txt", "Be kind.")
    write("parlour/tone.py", "from pathlib import Path\nTONE = Path(__file__).with_name('tone.txt').read_text()\n")
    agent("(self, text: str) -> str", "return text", "import parlour.tone")


async def test_a_file_that_the_suite_reads_is_hidden_unless_it_is_named(parlour, monkeypatch):
    monkeypatch.syspath_prepend(".")
    assert {"parlour/tone.txt", "parlour/golden.txt"} & await shown_files(edit=("parlour",)) == {"parlour/tone.txt"}
    assert "parlour/golden.txt" in await shown_files(edit=("parlour", "parlour/golden.txt"))


@pytest.mark.parametrize(
    ("line", "shown"),
    [("password: hunter22x", False), ("db_secret = 'hunter22x'", False), ("password: ${DB2_PASSWORD}", True)],
)
async def test_a_file_with_a_short_password_is_not_editable(line, shown):
    write("a.csv", "text,expected\nann,x\nbob,y\n")
    write("skill/settings.yaml", line)
    agent("(self, text: str) -> str", "return text")
    async with open_setup(settings_for("a.csv", edit=("skill",))) as setup:
        assert ("skill/settings.yaml" in setup.files) == shown


async def test_a_factory_with_an_optional_model_and_a_positional_only_parameter_work():
    write("a.csv", "text,expected\nann,ann!\nbob,bob!\n")
    write("app.py", "from agent import A\ndef build(llm=None):\n    return A(llm=llm)\n")
    agent("(self, text: str, end: str = '!', /) -> str", "return text + end")
    assert [rollout.score for rollout in await rollouts("a.csv", factory="app:build")] == [1, 1]
