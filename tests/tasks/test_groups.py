import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_tasks import SuiteError, Task
from nooa_tasks.binding.fit import bind
from nooa_tasks.groups import grouped_by, related_to, with_groups
from nooa_tasks.loading.catalogue import load_suite
from nooa_tasks.splits import split, split_identity
from tests.support.suites import method, write

FORMS = ("{}", "{}.", "Re: {}", "FWD: re: {}!", "Hi, {}? Thanks")


def tasks_of(*texts):
    return [Task(f"t{n}", {"text": text}, "x") for n, text in enumerate(texts)]


def related(first, second):
    one, other = with_groups(tasks_of(first, second))
    return bool(one.group) and one.group == other.group


@pytest.mark.parametrize("form", FORMS)
def test_near_duplicates_are_related_wherever_the_text_stands(form):
    text = "where's order 7"
    assert related(text, form.format(text.upper()))
    assert related([{"content": text}], [{"content": form.format(text)}])


@pytest.mark.parametrize(
    "pair",
    [
        ("question 7 please", "question 8 please"),
        ("2+3", "2-3"),
        ("add 5", "add -5"),
        ("1.5", "15"),
        ("1.5", "1 5"),
        ("a b", "b a"),
        ("( [", "[ ("),
        ("a != b", "a = b"),
        ("Hi", "Thanks"),
        ("?", "!"),
        ([1, 23], [12, 3]),
    ],
)
def test_another_digit_sign_or_order_is_another_task(pair):
    assert not related(*pair)


ROWS = st.lists(st.tuples(st.integers(0, 9), st.sampled_from(FORMS), st.sampled_from(["", "", "a", "b", "c"])))


@given(ROWS, st.integers(0, 9), st.randoms())
def test_no_group_crosses_the_split_and_its_name_ignores_seed_and_order(rows, seed, random):
    tasks = [Task(f"t{n}", {"text": form.format(f"case {k}")}, group=name) for n, (k, form, name) in enumerate(rows)]
    search, test = split(tasks, 0.4, seed)
    units = {task.id: task.group or task.id for task in search + test}
    assert {units[task.id] for task in search}.isdisjoint(units[task.id] for task in test)
    for task, (k, _, name) in zip(tasks, rows, strict=True):
        kin = [other for other, row in zip(tasks, rows, strict=True) if row[0] == k or (name and row[2] == name)]
        assert {units[other.id] for other in kin} == {units[task.id]}
    shuffled = split(random.sample(tasks, len(tasks)), 0, seed + 1)[0]
    assert {task.id: task.group or task.id for task in shuffled} == units


@pytest.mark.parametrize("column", ["customer", "Metadata.Customer"])
def test_a_group_is_named_by_a_column_that_may_be_nested(column):
    rows = [{"text": f"case {n}", "expected": "x", "metadata": {"customer": n // 2}} for n in range(8)]
    suite = load_suite(write("a.json", json.dumps(rows)))
    search, test = split(bind(grouped_by(suite, column), [method()])[0].tasks, 0.25, 0)
    assert (len({task.group for task in search}), len({task.group for task in test})) == (3, 1)
    with pytest.raises(SuiteError, match=r"--group client.*'text', 'metadata'"):
        grouped_by(suite, "client")


def test_tasks_are_related_to_searched_ones_even_if_those_have_left_the_suite():
    tasks = tasks_of("a", "Re: a", "b", "c.", "d")
    assert related_to(tasks, {"t0", "t2~2", "gone"}) == {"t0", "t1", "t2"}
    assert related_to(tasks, (), [{"text": "C"}, {"text": "e"}]) == {"t3"}


def test_a_runs_identity_changes_only_where_groups_move_a_task():
    def identity(tasks, holdout=0.5):
        return split_identity(tasks, split(tasks, holdout, 0)[0], holdout, 0)

    repeats = tasks_of(*(f"{word} {n}" for n in range(20) for word in ("case", "CASE")))
    near = tasks_of(*(form.format(f"case {n}") for n in range(20) for form in FORMS))
    assert identity(repeats) == identity(near, holdout=0) == {}
    assert len(identity(near)) == 1
