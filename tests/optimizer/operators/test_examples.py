import ast
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa.prompting.examples import Example
from nooa_opt.operators.examples import Examples
from nooa_opt.operators.exemplars import representatives
from nooa_opt.rewrite.edits.docstrings import examples_of, with_examples
from nooa_opt.rewrite.syntax.members import find_method
from nooa_tasks import Signature, Task
from tests.support.shop import AGENT
from tests.support.situations import Story

texts = st.text() | st.text("{}\"'\\\n\r\t> é\u2028")
data = st.recursive(
    texts | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=4
)
examples = st.lists(st.builds(lambda given, result: Example((), {"message": given}, result), data, data), max_size=3)
SOURCES = [
    AGENT,
    AGENT.replace("\n", "\r\n"),
    AGENT.replace("    ", "\t"),
    AGENT.replace('"""Choose a team."""', r'r"""Choose a team, as in \d."""'),
    AGENT.replace('"""Choose a team."""', "'Choose a \"team\"'"),
    AGENT.replace('        """Choose a team."""\n', ""),
]


def held(source):
    return examples_of(find_method(source, "Router", "route"))


def situation(source=AGENT, parent="c0", story=None, method="route", **settings):
    story = story or Story(source, **settings)
    story.tasks = {f"t{n}": Task(f"t{n}", {"message": f"note {n}"}, ("billing", "shipping")[n % 2]) for n in range(60)}
    return replace(story.situation(parent), entry=Signature("Router", method, returns={"type": "string"}))


@given(st.sampled_from(SOURCES), examples, examples)
def test_any_data_reads_back_as_it_was_written_and_the_rest_is_kept(source, first, second):
    written = with_examples(with_examples(source, "Router", "route", first), "Router", "route", second)
    assert held(written) == second
    assert written.startswith(source.partition('"shipping"]:')[0])
    before, after = (ast.get_docstring(find_method(text, "Router", "route")) or "" for text in (source, written))
    assert after.startswith(before)


def test_representatives_cover_each_kind_with_its_typical_words():
    messages = {"a": ["odd one", "late parcel", "parcel is late", "my parcel"], "b": ["a bill", "the bill"]}
    pool = [Example((), {"message": text}, kind) for kind, texts in messages.items() for text in texts]
    chosen = representatives(pool, [], 2)
    assert [(example.kwargs["message"], example.result) for example in chosen] == [
        ("late parcel", "a"),
        ("a bill", "b"),
    ]


async def test_examples_are_added_then_swapped_and_pruned_and_each_is_declared_as_shown():
    story = Story(AGENT)
    first = await Examples().propose(situation(story=story))
    assert {example.result for example in held(first.source)} == {"billing", "shipping"}
    assert {f"note {task[1:]}" for task in first.shown} == {example.kwargs["message"] for example in held(first.source)}
    parent, count, moves = story.add(first.source, operator="examples", accepted=True), len(first.shown), []
    for _ in range(4):
        child = await Examples().propose(situation(parent=parent.id, story=story))
        story.add(child.source, parent.id, "examples")
        moves.append((child.reason.split()[0], len(held(child.source)) / count, child.goal))
    assert (moves[0], *moves[2:]) == (("Add", 2, "score"), ("Swap", 1, "score"), ("Keep", 0.5, "cost"))


async def test_a_plain_entry_gets_examples_on_the_method_that_it_wraps():
    wrapper = AGENT + '\n    async def run(self, message: str) -> Literal["billing", "shipping"]:\n'
    proposal = await Examples().propose(situation(wrapper + "        return await self.route(message)\n", method="run"))
    assert held(proposal.source)


@pytest.mark.parametrize(("settings", "applies"), [({}, True), ({"freeze": ("docstring",)}, False)])
def test_a_frozen_docstring_gets_no_examples(settings, applies):
    assert Examples().applies(situation(**settings)) is applies
