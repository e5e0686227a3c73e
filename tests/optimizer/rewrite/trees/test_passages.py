import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_opt.rewrite.trees.passages import separate_parts, undone
from nooa_opt.tree import Tree

LONG = "When the message names both a refund and a late parcel, and nothing else,  choose"


def agent(*lines, body="..."):
    text = "".join(f"        {line}\n" for line in lines)
    return f'class A:\n    def f(self):\n        """Choose.\n{text}        """\n        {body}\n'


def without_each(before, after, most=9):
    return [undone(Tree(after), [part]).source for part in separate_parts(Tree(before), Tree(after), most)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_added_line_is_undone_alone(newline):
    before, after, *expected = (
        agent(*lines).replace("\n", newline)
        for lines in (["Old."], ["A.", "B.", "Old."], ["B.", "Old."], ["A.", "Old."])
    )
    assert without_each(before, after) == expected


def test_a_wrapped_sentence_and_a_line_that_introduces_another_stay_whole():
    after = agent(LONG, "billing.", "For example:", "this one.")
    assert without_each(agent(), after) == [agent("For example:", "this one."), agent(LONG, "billing.")]


def test_reworded_and_removed_lines_come_back():
    before, after = agent("One.", "Keep.", "Two."), agent("Uno.", "Keep.")
    assert without_each(before, after) == [agent("One.", "Keep."), agent("Uno.", "Keep.", "Two.")]


def test_a_docstring_that_grew_from_one_line_has_parts():
    before = 'class A:\n    def f(self):\n        """Choose."""\n        ...\n'
    assert without_each(before, agent("A.", "B.")) == [agent("B."), agent("A.")]


def test_code_and_examples_are_no_parts():
    after = agent(">>> await self.f()", "'x'", ">>> await self.f()", "'y'", body="x = 1\n        y = 2\n        ...")
    assert separate_parts(Tree(agent()), Tree(after), 9) == []


texts = st.lists(st.sampled_from(["A.", "B.", "C:", "D\x0c.", "E\u2028.", LONG]), max_size=8)


@given(texts, texts, st.integers(1, 4))
def test_undoing_every_part_gives_the_file_as_it_was(old, new, most):
    parts = separate_parts(Tree(agent(*old)), Tree(agent(*new)), most)
    assert len(parts) <= most
    assert undone(Tree(agent(*new)), parts).source == agent(*old)
