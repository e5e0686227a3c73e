import re
import textwrap
from pathlib import Path

import pytest

from nooa import Agent, Skill, TextSkill
from nooa.agentdoc import doc
from nooa.skill_registry import SkillRegistry
from nooa.tools import MethodWriting
from nooa.unifiedllm import FakeLLMClient

GUIDE = "---\nname: release\ndescription: >\n  Cut a\n  release\n---\n# Steps\nTag first.\n"


class Units(Skill):
    """Converts units.

    Always round last."""

    def miles(self, km: float) -> float:
        return km / 1.609

    def attach(self, agent):
        self.attached = True

    def detach(self):
        self.attached = False


class Helper(Agent):
    async def answer(self) -> float:
        """Answer."""
        ...


def skill_folder(content):
    Path("skill/scripts").mkdir(parents=True)
    Path("skill/SKILL.md").write_bytes(content)
    return "skill"


async def test_a_prompt_holds_one_line_and_doc_gives_the_rest():
    agent = Helper(llm=FakeLLMClient.with_tool_call("execute_python", {"code": "return self.units.miles(1.609)"}))
    agent.units = Units()
    assert await agent.answer() == 1
    assert "Converts units." in str(agent.llm.last_messages)
    assert "Always round last" not in str(agent.llm.last_messages)
    assert "Always round last" in doc(agent.units)
    assert "def miles(self, km: float) -> float" in doc(agent.units)
    assert "def attach" not in doc(agent.units)


def test_a_skill_wraps_an_object_or_a_text():
    assert Skill(Units()).miles(1.609) == 1
    assert doc(Skill(content="Be brief.")) == "Be brief."
    with pytest.raises(ValueError, match="content="):
        Skill()


@pytest.mark.parametrize(
    "content",
    [
        GUIDE.encode(),
        f"<!-- MIT -->\n{GUIDE}".replace("name:", "Name:").encode(),
        GUIDE.replace("\n", "\r\n").encode("utf-8-sig"),
    ],
)
def test_a_text_skill_reads_its_front_matter(content):
    skill = TextSkill(path=skill_folder(content))
    assert (skill.id, skill.description) == ("release", "Cut a release")
    assert doc(skill).startswith("# Steps\nTag first.\n")


@pytest.mark.parametrize(
    "written",
    [
        "Use when: it is late",
        "Use when:\n  it is late",
        '"Late" means: after #5',
        "[a] b",
        "\n  Use when: late",
        "Post to #support",
    ],
)
def test_a_description_that_is_no_yaml_is_taken_as_it_stands(written):
    content = f"---\nname: 'release'\ndescription: {written}\nmetadata:\n  owner: me\n---\nSteps."
    skill = TextSkill(path=skill_folder(content.encode()))
    assert (skill.id, skill.description) == ("release", " ".join(written.split()))


@pytest.mark.parametrize("content", [b"", b"---\nname: a\nb\n---\n", b"---\n- a\n---\n", GUIDE.encode("utf-16")])
def test_a_bad_skill_file_is_named(content):
    with pytest.raises(ValueError, match=r"SKILL\.md"):
        TextSkill(path=skill_folder(content))


async def test_scripts_get_their_arguments_as_text_and_files_stay_inside():
    skill = TextSkill(path=skill_folder(GUIDE.encode()))
    Path("skill/scripts/say.sh").write_text('printf "%s|" "$@"')
    assert await skill.run_script("say.sh", "a b", "$(echo c)", "'") == "a b|$(echo c)|'|"
    assert skill.read_file("SKILL.md") == GUIDE
    with pytest.raises(ValueError, match="outside"):
        skill.read_file("../other")


def test_a_registry_attaches_and_detaches_by_pattern():
    agent, units = Helper(llm=FakeLLMClient()), Units()
    skills = SkillRegistry(agent)
    skills.register("maths.units", units)
    assert skills.status() == "maths.units [inactive]: Converts units."
    skills.activate(["maths.*"])
    assert agent.units.attached
    skills.deactivate("maths.units")
    assert not hasattr(agent, "units")
    assert not units.attached
    with pytest.raises(ValueError, match="no skill 'unit'"):
        skills.activate("unit")
    with pytest.raises(ValueError, match="taken"):
        skills.register("answer", Units)


async def test_the_example_in_the_guide_to_writing_functions_runs():
    example = textwrap.dedent("\n".join(re.findall(r"^    .*", doc(MethodWriting()), re.MULTILINE)))
    code = f"```python\ntickets = ['Fire!']\n{example}\nreturn_result(sum(flags))\n```"

    class Toolless(FakeLLMClient):
        calls_tools = False

    assert await Helper(llm=Toolless.with_code_responses([code, "true"])).answer() == 1
