from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_tasks import SuiteError, Task
from nooa_tasks.identity import digest_of
from nooa_tasks.loading.catalogue import load_suite
from nooa_tasks.splits import split
from tests.support.suites import bound, write

GROUPED = [Task(f"t{n}", {"text": f"case {n}"}, "abc"[(n >= 120) + (n >= 180)]) for n in range(200)]


def texts(tasks):
    return sorted(task.inputs["text"] for task in tasks)


@pytest.mark.parametrize("seed", range(3))
def test_the_draw_and_every_prefix_of_it_are_stratified(seed):
    search, test = split(GROUPED, 0.25, seed)
    assert Counter(task.expected for task in test) == {"a": 30, "b": 15, "c": 5}
    for size in range(1, len(search)):
        assert abs(sum(task.expected == "a" for task in search[:size]) - 0.6 * size) < 2


def test_the_seed_changes_the_draw_even_where_every_answer_differs():
    tasks = [Task(f"t{n}", {"text": str(n)}, n) for n in range(40)]
    assert texts(split(tasks, 0.25, 0)[1]) != texts(split(tasks, 0.25, 1)[1])


@given(st.lists(st.tuples(st.text("aA b", max_size=4), st.sampled_from("xy"))), st.floats(0, 0.9), st.randoms())
def test_a_draw_loses_nothing_keeps_duplicates_together_and_ignores_row_order(rows, holdout, random):
    tasks = [Task(str(n), {"text": text}, label) for n, (text, label) in enumerate(rows)]
    search, test = split(tasks, holdout, 0)
    assert sorted(task.id for task in search + test) == sorted(task.id for task in tasks)
    assert {tuple(x.lower().split()) for x in texts(search)}.isdisjoint(tuple(x.lower().split()) for x in texts(test))
    assert split(random.sample(tasks, len(tasks)), holdout, 0) == (search, test)


@pytest.mark.parametrize(
    ("marks", "sides"),
    [
        (["Train", "val", "TEST"], (["a", "b"], ["c"])),
        (["train", "dev", "train"], (["a", "c"], ["b"])),
        (["test", "", ""], (["b", "c"], ["a"])),
    ],
)
def test_a_split_column_is_honoured(marks, sides):
    rows = "".join(f"{text},x,{mark}\n" for text, mark in zip("abc", marks, strict=True))
    assert tuple(map(texts, split(bound(write("a.csv", "text,expected,Split\n" + rows)).tasks, 0.25, 0))) == sides


def test_split_files_are_honoured_and_a_test_input_never_reaches_the_search():
    write("data/train.csv", "text,expected\na,x\nLeak,x\n")
    write("data/cases_val.jsonl", '{"Text": "b", "expected": "x"}')
    write("data/test.csv", "text,expected\nleak,x\n")
    suite = bound("data")
    assert tuple(map(texts, split(suite.tasks, 0.25, 0))) == (["a", "b"], ["leak"])
    assert tuple(map(texts, split(suite.tasks, 0, 0))) == (["a", "b"], [])
    assert len(suite.private_paths) == 3


def test_a_folder_without_split_files_says_what_it_holds():
    write("data/cases.csv", "text,expected\na,x\n")
    with pytest.raises(SuiteError, match=r"no train, val or test files.*data/cases.csv"):
        load_suite("data")


def test_a_folder_named_like_a_built_in_suite_is_not_passed_over_in_silence():
    write("tickets/train.csv", "text,expected\na,x\n")
    with pytest.raises(SuiteError, match=r"Write ./tickets"):
        load_suite("tickets")
    assert len(load_suite("./tickets").tasks) == 1


def test_a_files_ids_split_and_digest_stay_what_stored_runs_and_baselines_hold():
    suite = bound(write("a.csv", "text,expected\na,x\nb,y\nA,y\nc,x\nb,x\né,y\nd,x\n"))
    search, test = split(suite.tasks, 0.4, 0)
    assert [task.id for task in search] == ["tfcf7579b2d", "td80e6328db", "teb6b2f1d16", "t9723ec0a29"]
    assert [task.id for task in test] == ["te26c819b72", "t8cb37057e8", "t8cb37057e8~2"]
    assert digest_of(suite) == "90274d1dd0f9265b"
