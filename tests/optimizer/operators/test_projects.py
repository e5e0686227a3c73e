import shlex
import sys
from pathlib import Path

from nooa_opt.operators.command import Command
from nooa_opt.operators.examples import Examples
from nooa_opt.operators.material import Material
from nooa_opt.operators.merge import Merge
from nooa_opt.operators.reflect import Reflect
from nooa_opt.operators.reflector import MOST_FILE_ROOM
from nooa_opt.operators.repair import Repair
from nooa_opt.operators.tune import Tune
from nooa_opt.records import Candidate, Exchange, Rejection
from nooa_opt.tree import Tree
from tests.support.projects import ENTRY_PATH, GUIDE, RATES, SEED, SKILL, changed, project
from tests.support.situations import Story
from tests.support.sources import AGENT

PATH = "src/shop/rates.py"
TAX = (PATH, "return 0", "return 1")
REPLY = f"Tax was left out.\n```python {PATH}\ndef tax(amount):\n    return 1\n```"


def story(*replies, seed=SEED, **settings):
    return Story(seed.source, *replies, **settings).within(project(seed))


async def test_the_reflector_reads_every_file_and_is_told_which_it_may_not_edit():
    run = story(REPLY)
    proposal = await Reflect().propose(run.situation())
    assert (proposal.source, proposal.files) == (SEED.source, {PATH: changed(TAX)[PATH]})
    assert f"You may edit:\n````markdown {GUIDE}\n{SKILL}````" in run.prompt
    assert "Read only:\n```python src/shop/settings.py\nLIMIT = 5\n```" in run.prompt
    assert "do not work round it" in run.prompt and "`--edit`" in run.prompt


async def test_a_large_project_shows_the_files_that_ran_and_the_rest_can_be_asked_for():
    filler = {f"skills/s{n}/SKILL.md": f"# Skill {n}\n\nThis is the long text of skill {n}.\n" * 60 for n in range(200)}
    run = story(REPLY, seed=SEED | filler)
    run.exchanges = [Exchange("big", [{"role": "system", "content": filler["skills/s150/SKILL.md"]}], {})]
    await Reflect().propose(run.situation())
    assert len(run.prompt) < MOST_FILE_ROOM + 10_000
    assert RATES in run.prompt and filler["skills/s150/SKILL.md"] in run.prompt and " more. Do not edit" in run.prompt
    files = await Material(run.situation()).files(None)
    assert files.keys() == {ENTRY_PATH, "src/shop/settings.py", *SEED.files, *filler}


async def test_a_refused_rewrite_is_repaired_with_its_other_files():
    draft = changed((PATH, "return 0", "return vat"), (GUIDE, "14", "30"))
    broken = Rejection("reflect", "c0", "vat is not defined.", draft.source, files=draft.files_since(SEED))
    run = story(REPLY)
    proposal = await Repair().propose(run.situation(broken=broken))
    assert "return vat" in run.prompt
    assert proposal.over(SEED) == changed(TAX, (GUIDE, "14", "30"))


async def test_a_conflict_in_another_file_goes_to_the_reflector():
    run = story(REPLY)
    for name in ("c1", "c2"):
        files = changed((PATH, "return 0", f"return '{name}'")).files
        run.candidates[name] = Candidate(name, SEED.source, ("c0",), files=files)
    situation = run.situation("c1", mate=run.candidates["c2"])
    assert Merge().applies(situation)
    assert (await Merge().propose(situation)).files == {PATH: changed(TAX)[PATH]}
    assert f"Both versions changed {PATH}::tax" in run.prompt


async def test_a_knob_in_another_file_is_tuned_unless_it_is_frozen():
    seed = changed((PATH, "RATE = 2", "RATE = 2  # nooa-opt: tune [2, 7]"))
    assert not Tune().applies(story(seed=seed, only=("RiskAgent",), freeze=("strategy", "context")).situation())
    proposal = await Tune().propose(story(seed=seed, only=(PATH,)).situation())
    assert proposal.over(seed) == changed((PATH, "RATE = 2", "RATE = 7"), tree=seed)
    assert f"{PATH}::RATE" in proposal.reason


async def test_examples_go_into_the_file_that_the_entry_method_is_inherited_from():
    base = AGENT.replace("class Triage", "class Base")
    seed = Tree("from shop.base import Base\n\n\nclass Triage(Base): ...\n", {"src/shop/base.py": base})
    proposal = await Examples().propose(story(seed=seed, reflector=None).situation())
    assert proposal.source == seed.source and ">>> await self.route(" in proposal.files["src/shop/base.py"]


EDITOR = """
import pathlib, sys
rates = pathlib.Path(sys.argv[1])
rates.write_text(rates.read_text().replace("return 0", "return 1"))
pathlib.Path("project/skills/new.md").write_text(pathlib.Path("project/src/shop/settings.py").read_text())
pathlib.Path("project/skills/.swap").write_text("x")
"""


async def test_a_coding_agent_edits_and_adds_copies_of_the_projects_files():
    Path(PATH).parent.mkdir(parents=True)
    for path, text in {ENTRY_PATH: SEED.source, PATH: RATES, "editor.py": EDITOR}.items():
        Path(path).write_text(text)
    command = Command(f"{shlex.quote(sys.executable)} editor.py {PATH}", ENTRY_PATH)
    proposal = await command.propose(story().situation())
    assert proposal.over(SEED) == changed(TAX, ("skills/new.md", "", "LIMIT = 5\n"))
    assert Path(PATH).read_text() == RATES
