"""Each recipe's code passes the gates, and is then run."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from nooa.unifiedllm import FakeLLMClient, registry
from nooa_opt.operators.recipes import Cascade, Compute, Reason, Remove, Retrieve, Vote
from nooa_opt.operators.reflect import Reflect
from nooa_opt.operators.tune import Tune
from nooa_opt.records import Candidate, Decision, Rollout
from nooa_opt.rewrite.gates.checks import Gates
from nooa_opt.rewrite.trees.project import Project
from nooa_opt.shipped import is_examples
from nooa_opt.tree import Tree
from nooa_tasks import Signature, Task
from nooa_tasks.loading.user_code import import_reference
from tests.support.model_server import value
from tests.support.situations import Story, fenced
from tests.support.sources import SAVED_FORMS
from tests.support.tickets import ROUTER, WORDS, tickets

DATA = "agent.examples.jsonl"
SUMS = ROUTER.replace("-> Team", "-> int").replace(
    'team."""', 'team.\n\n        >>> await self.route(message="one")\n        1\n        """'
)
STEPS = """from nooa import Agent, PredictStrategy, strategy


class Triage(Agent):
    async def route(self, message: str) -> str:
        self.context["policy"] = "Be kind."
        self.context["task"] = message
        draft = await self.draft(message)
        draft = await self._review(draft)
        return await self._polish(text=draft)

    @strategy(PredictStrategy())
    async def draft(self, message: str) -> str: ...

    @strategy(PredictStrategy())
    async def _review(self, text: str) -> str: ...

    @strategy(PredictStrategy())
    async def _polish(self, text: str) -> str: ...
"""


def story_of(source=ROUTER, *replies, returns=None, **options):
    story = Story(source, *replies, **{"reflector": None} | options)
    story.within(Project(Tree(source), editable=is_examples))
    rows = [(text, n if "-> int" in source else team) for n, (text, team) in enumerate(tickets(90))]
    story.tasks = {f"t{n}": Task(f"t{n}", {"message": text}, answer) for n, (text, answer) in enumerate(rows)}
    schema = {"type": "integer"} if "-> int" in source else {"type": "string", "enum": list(WORDS)}
    story.entry = Signature("Triage", "route", {"message": {}}, returns=returns or schema)
    return story


async def child_of(story, recipe, parent="c0", **situation):
    situation = replace(story.situation(parent), **situation)
    assert recipe.applies(situation)
    proposal, before = await recipe.propose(situation), story.candidates[parent].tree
    tree = proposal.over(before)
    gates = Gates(story.project, story.entry, list(story.tasks.values()), models=story.models.allowed)
    assert gates.objection(tree, before) is None
    child = Candidate(f"c{len(story.candidates)}", tree.source, (parent,), recipe.name, proposal.reason)
    story.candidates[child.id] = replace(child, files=tree.files)
    return story.candidates[child.id]


async def run(candidate, message, *replies):
    """The answer, and the model."""
    for path, text in candidate.tree.items():
        Path(path or f"{candidate.id}.py").write_bytes(text.encode())
    llm = FakeLLMClient.with_code_responses(x if str(x).startswith("{") else value(x) for x in replies)
    return await runpy.run_path(f"{candidate.id}.py")["Triage"](llm=llm).route(message), llm


@pytest.mark.parametrize("saved", SAVED_FORMS[:4])
async def test_retrieval_and_then_a_cascade(saved):
    story = story_of(saved(ROUTER))
    retrieving = await child_of(story, Retrieve())
    assert retrieving.files[DATA].count("\n") == 90
    answer, llm = await run(retrieving, "parcel tracking", "shipping")
    assert (answer, [x["content"] for x in llm.last_messages[2::2]]) == ("shipping", [value("shipping")] * 8)

    cascade = await child_of(story, Cascade(), retrieving.id)
    answer, llm = await run(cascade, "parcel tracking")
    assert (answer, llm.call_count) == ("shipping", 0)
    (answer, llm), (_, before) = await run(cascade, "?", "account"), await run(retrieving, "?", "account")
    assert (answer, llm.last_messages) == ("account", before.last_messages)
    assert cascade.source.count("# Called by the inbox.") == 1

    assert ".agreed(2," in (await child_of(story, Cascade(), cascade.id)).source
    alone = await child_of(story, Cascade(), cascade.id)
    assert (await run(alone, "my password"))[0] == "account"
    assert "strategy" not in alone.source.lower()
    assert not Cascade().applies(story.situation(cascade.id))


async def test_a_mistyped_label_in_the_examples_is_never_returned():
    cascade = await child_of(story_of(), Cascade())
    with pytest.raises(ValueError, match="shiping"):
        await run(replace(cascade, files={DATA: cascade.files[DATA].replace("shipping", "shiping")}), "parcel courier")


@pytest.mark.parametrize(("label", "kind", "rows"), [(None, "null", 90), (None, "string", 72), (["a"], "null", 72)])
async def test_only_labels_that_the_method_could_return_are_shipped(label, kind, rows):
    story = story_of(returns={"type": sorted({"string", kind})})
    story.tasks |= {f"t{n}": replace(story.tasks[f"t{n}"], expected=label) for n in range(0, 90, 5)}
    assert (await child_of(story, Retrieve())).files[DATA].count("\n") == rows


async def test_neighbours_give_the_type_that_callers_expect():
    enum = 'class Team(enum.Enum):\n    B = "billing"\n    S = "shipping"\n    A = "account"'
    source = ROUTER.replace("from typing import Literal", "import enum").replace(ROUTER.splitlines()[6], enum)
    story = story_of(source, returns={"type": "string", "enum": list(WORDS), "title": "Team"})
    assert (await run(await child_of(story, Cascade()), "parcel courier"))[0].name == "S"


async def test_data_leaves_out_keys_tasks_that_must_pass_and_some_for_the_reflector():
    story = story_of(reflector="reflector")
    story.tasks["t1"] = replace(story.tasks["t1"], must_pass=True)
    story.tasks["t2"] = Task("t2", {"message": "my key is sk-ant-api03-" + "aB3xY7" * 12}, "account")
    text = (await child_of(story, Retrieve())).files[DATA]
    missing = [name for name, task in story.tasks.items() if task.inputs["message"] not in text]
    assert missing == ["t0", "t1", "t2", *(f"t{n}" for n in range(6, 90, 6))]


@pytest.mark.parametrize(
    ("story", "recipes"),
    [
        (story_of(), {Retrieve, Cascade}),
        (story_of(SUMS), {Reason, Compute}),
        (story_of(only=("docstring",)), set()),
        (story_of(SUMS, freeze=("route",)), set()),
        (story_of(ROUTER + "\n\nclass Path: ...\n"), set()),
        (story_of(SUMS + "\n\ndef calculate(): ...\n"), {Reason}),
        (story_of(SUMS.replace("    @strategy", "    @cached\n    @strategy")), set()),
        (story_of(ROUTER.replace("PredictStrategy()", "")), {Retrieve}),  # its cells may have side effects
        (story_of().within(Project(Tree(ROUTER))), set()),
    ],
)
def test_a_recipe_applies_only_where_it_fits(story, recipes):
    assert {x for x in (Retrieve, Cascade, Reason, Compute, Vote, Remove) if x().applies(story.situation())} == recipes


def test_examples_that_say_nothing_of_their_answers_are_not_shipped():
    story = story_of()
    story.tasks = {f"t{n}": Task(f"t{n}", {"message": f"case {n * 7919}"}, list(WORDS)[n % 3]) for n in range(90)}
    assert not Retrieve().applies(story.situation())


@pytest.mark.parametrize("saved", SAVED_FORMS[:4])
async def test_reasoning_first_and_then_a_vote(saved):
    story = story_of(saved(SUMS))
    reasoning = await child_of(story, Reason())
    replies = [f'{{"steps": ["Hm {n}."], "answer": {answer}}}' for n, answer in enumerate((7, 8, 8, 8))]
    answer, llm = await run(reasoning, "x", *replies)
    assert (answer, len(llm.last_messages)) == (7, 2)
    voting = await child_of(story, Vote(), reasoning.id)
    answer, llm = await run(voting, "x", *replies)
    assert (answer, llm.call_count, "Hm" in str(llm.last_messages)) == (8, 4, False)
    assert "temperature=0.7" in voting.source
    assert not any(x.applies(story.situation(voting.id)) for x in (Reason(), Vote(), Compute()))


async def test_python_works_out_what_the_model_sets_up():
    assert (await run(await child_of(story_of(SUMS), Compute()), "x", "(3 + 4) * 6"))[0] == 42


async def test_reasoning_leads_to_a_type_that_is_nested_in_the_agent():
    nested = "    class Sum(BaseModel):\n        total: int\n\n    # Called"
    source = "from pydantic import BaseModel\n" + SUMS.replace("    # Called", nested).replace("-> int", "-> Sum")
    child = await child_of(story_of(source, operator=("reason",)), Reason())
    Path("nested.py").write_text(child.source)
    llm = FakeLLMClient.with_code_responses(['{"steps": [], "answer": {"total": 3}}'])
    assert (await import_reference("nested.py")[0].Triage(llm=llm).route("x")).total == 3


async def test_an_instruction_stands_apart_from_sections_and_the_summary_stays():
    source = SUMS.replace("Choose the team.", "Wähle das Team\n\n        Returns:\n            A number.")
    child = await child_of(story_of(source), Compute())
    assert "A number.\n\n        Do not work" in child.source
    assert '"""Wähle das Team"""\n        return round(' in child.source


async def test_a_removal_that_did_no_harm_is_made_once_more_on_another_parent():
    story = story_of(STEPS)
    block, review, _ = [await child_of(story, Remove()) for _ in range(3)]
    story.decisions[review.id] = Decision(review.id, False, "", undecided=True)
    assert not Remove().applies(story.situation())
    both = await child_of(story, Remove(), block.id)
    assert ("Be kind" in both.source, "_review" in both.source) == (False, False)


async def test_the_dear_model_is_asked_where_the_cheap_one_disagrees_with_itself(monkeypatch):
    story = story_of(SUMS, models=("big", "small"), operator=("tune,cascade",))
    assert not Cascade().applies(story.situation())
    tuned = story.add(SUMS + "\n", operator="tune")
    story.candidates[tuned.id] = replace(tuned, goal="cost")
    cascade = await child_of(story, Cascade())
    assert not Tune().applies(replace(story.situation(cascade.id), goal="cost", spare_rollouts=lambda: 0))
    for cheap, expected in [((1, 1), 1), ((1, 2), 9), ((), 9)]:
        monkeypatch.setattr(
            registry, "get_llm_client", lambda _, x=cheap: FakeLLMClient.with_code_responses(map(value, x))
        )
        assert (await run(cascade, "x", 9))[0] == expected


async def test_each_optional_statement_is_removed_in_turn():
    story = story_of(STEPS)
    children = [await child_of(story, Remove()) for _ in range(3)]
    assert not Remove().applies(story.situation())
    results = [await run(child, "x", "a", "b", "c") for child in children]
    assert [(answer, "Be kind" in str(llm.last_messages)) for answer, llm in results] == [
        ("c", False),
        ("b", True),
        ("b", True),
    ]
    assert ("_review" in children[1].source, "_polish" in children[2].source) == (False, False)


async def test_long_examples_and_text_are_removed_once_the_search_turns_to_cost():
    rules, example = (
        "        Mind rule number nine.\n" * 40,
        f'        >>> await self.route("{"x" * 900}")\n        1\n',
    )
    story = story_of(SUMS.replace("team.\n\n", f"team.\n\n{rules}\n{example}"), reflector="reflector")
    assert not Remove().applies(story.situation())
    sources = [(await child_of(story, Remove(), goal="cost")).source for _ in range(2)]
    assert [(">>>" in x, "nine" in x, "Choose the team." in x) for x in sources] == [
        (False, True, True),
        (True, False, True),
    ]


async def test_a_reflector_that_names_the_examples_gets_them():
    code = f'KNOWN = Examples(Path(__file__).with_name("{DATA}"))\nclass Triage(Agent):\n'
    code += "    async def route(self, message: str) -> Team:\n        return KNOWN.likeliest(message=message)\n"
    story = story_of(ROUTER, fenced(code), reflector="reflector")
    child = await child_of(story, Reflect())
    assert DATA in story.prompt
    assert (await run(child, "courier"))[0] == "shipping"


async def test_the_reflector_of_a_cheap_branch_sees_how_the_dear_agent_did_it():
    story = story_of(ROUTER, "No idea.", reflector="reflector")
    teacher = story.add(ROUTER + "\n")
    story.rollouts.append(Rollout(teacher.id, "t0", 0, 1.0, "the teacher's feedback"))
    await Reflect().propose(replace(story.situation(), teacher=teacher))
    assert "the teacher's feedback" in story.prompt


async def test_a_saving_waits_until_its_parent_has_been_measured():
    story = story_of()
    situation = story.situation((await child_of(story, Retrieve())).id)
    barely_run = replace(situation, standing=replace(situation.standing, tasks=4))
    assert [(x.applies(situation), x.applies(barely_run)) for x in (Retrieve(), Cascade())] == [(True, False)] * 2
