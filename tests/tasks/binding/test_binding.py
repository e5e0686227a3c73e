import json
import sys
from typing import Literal

import pytest
from pydantic import BaseModel

from nooa_tasks import SuiteError
from nooa_tasks.binding.fit import bind
from nooa_tasks.identity import digest_of, scorer_code_digest
from nooa_tasks.loading.catalogue import load_suite, with_scorer
from tests.support.suites import bound, method, pairs, write

CASES = "text,expected\na,x\nb,y\na,z\n"


class Person(BaseModel):
    name: str
    age: int | None


def entry_among(*methods, entry=None):
    return bind(load_suite(write("a.csv", CASES)), methods, entry)[1].method


def test_the_entry_is_the_one_method_that_fits_preferring_solve():
    assert entry_among(method(name="route"), method(name="other", topic=str)) == "route"
    assert entry_among(method(name="route"), method(name="solve")) == "solve"
    assert entry_among(method(name="route"), method(name="solve"), entry="A.route") == "route"


@pytest.mark.parametrize(
    ("methods", "entry", "message"),
    [
        ([method(name="a"), method(name="b")], None, r"Choose one with --entry: A.a\(text\), A.b\(text\)"),
        ([method(topic=str)], None, r"fits the columns 'text': A.run\(topic\) needs 'topic'"),
        ([method()], "A.rum", r"not a method of the agent. The choices: A.run\(text\)"),
        ([], None, "no subclass of nooa.Agent"),
    ],
)
def test_an_unclear_entry_lists_the_choices(methods, entry, message):
    with pytest.raises(SuiteError, match=message):
        entry_among(*methods, entry=entry)


def test_the_answer_never_reaches_a_parameter_of_the_same_name():
    suite = load_suite(write("a.csv", "text,Team\na,x\n"), expected="team")
    assert pairs(bind(suite, [method(text=str, team=str, optional=["team"])])[0]) == [({"text": "a"}, "x")]


def test_the_column_with_a_parameters_very_name_wins_but_a_value_given_twice_is_refused():
    assert bound(write("a.jsonl", '{"_id": "a", "id": "b", "expected": "x"}'), id=str).tasks[0].inputs == {"id": "b"}
    with pytest.raises(SuiteError, match="gives 2 values for 'text'"):
        bound(write("a.jsonl", '{"args": ["a"], "kwargs": {"text": "b"}, "expected": "x"}'))


def test_a_misspelt_answer_column_is_refused_with_the_columns():
    with pytest.raises(SuiteError, match=r"no column 'taem'.*'text', 'Team'"):
        load_suite(write("a.csv", "text,Team\na,x\n"), expected="taem")


def test_an_empty_cell_is_the_default_or_none_and_other_columns_are_the_scorers():
    suite = bound(
        write("a.csv", "Ticket text,limit,age,source,expected\n,,,web,x\n"),
        ticket_text=str,
        limit=int,
        age=int | None,
        optional=["limit"],
    )
    assert (suite.tasks[0].inputs, suite.tasks[0].notes) == ({"ticket_text": "", "age": None}, {"source": "web"})


def test_a_label_that_the_return_type_cannot_produce_is_reported():
    with pytest.raises(SuiteError, match=r"a.csv, row 4: the expected answer is 'z', which is not one of 'x', 'y'"):
        bound(write("a.csv", CASES), Literal["x", "y"])


def test_a_structured_answer_may_have_a_column_for_each_field():
    suite = bound(write("a.csv", "text,Name,expected.age\na,Ada,36\nb,Bo,\n"), Person)
    assert [task.expected for task in suite.tasks] == [{"name": "Ada", "age": 36}, {"name": "Bo", "age": None}]


def test_a_row_whose_fields_are_all_empty_has_no_answer():
    cases = write("a.csv", "text,name,age\na,Ada,36\nb,,\n")
    assert bound(cases, Person | None).tasks[1].expected is None
    with pytest.raises(SuiteError, match="row 3 has no expected answer"):
        bound(cases, Person)


def test_fields_that_can_all_be_empty_are_an_answer_even_so():
    class Mentions(BaseModel):
        age: int | None
        names: list[str]

    assert bound(write("a.csv", "text,age,names\na,,\n"), Mentions).tasks[0].expected == {"age": None, "names": []}


@pytest.mark.parametrize("unlabelled", ["text,label\nc,x\n", "text,label,expected\nc,x,\n"])
def test_a_split_without_answers_is_not_read_as_one_where_none_is_always_right(unlabelled):
    write("suite/train.csv", "text,expected\na,x\nb,\n")
    write("suite/test.csv", unlabelled)
    with pytest.raises(SuiteError, match=r"test split of suite has no answers.*It has 'text', 'label'"):
        bound("suite", str | None)


def test_a_folders_files_may_give_a_structured_answer_in_different_ways():
    write("suite/a_train.csv", "text,name,age\na,Ada,36\n")
    write("suite/b_train.jsonl", '{"text": "b", "expected": {"name": "Bo"}}')
    assert [task.expected for task in bound("suite", Person).tasks] == [{"name": "Ada", "age": 36}, {"name": "Bo"}]


def test_an_own_scorer_gets_converted_answers_or_a_column_that_is_something_else():
    def answers(cells):
        write("mine.py", "def score(task, answer): return 1")
        suite = with_scorer(load_suite(write("a.csv", "text,expected\n" + cells)), "mine:score", None)
        return [task.expected for task in bind(suite, [method(int)])[0].tasks]

    assert answers("a,1\nb,\n") == [1, None]
    assert answers("a,odd\nb,even\n") == ["odd", "even"]
    with pytest.raises(SuiteError, match="row 3: the expected answer is '2O'"):
        answers("a,1\nb,2O\n")


def test_ids_and_the_digest_follow_content_and_not_the_order_or_the_format():
    first = bound(write("a.csv", CASES))
    second = bound(write("b.tsv", "Expected\ttext\nz\ta\ny\tb\nx\ta\n"))
    assert {t.id: t.expected for t in first.tasks} == {t.id: t.expected for t in second.tasks}
    assert len({task.id for task in first.tasks}) == 3
    assert digest_of(first) == digest_of(second)
    assert digest_of(first) != digest_of(bound("a.csv", comparison="f1"))
    assert digest_of(first) != digest_of(bound(write("a.csv", CASES.replace("y", "w"))))


def test_a_change_to_a_scorers_code_shows_in_its_own_digest():
    def digests(value):
        write("mine.py", f"LIMIT = {value}\ndef score(task, answer): return LIMIT")
        suite = with_scorer(load_suite(write("a.csv", CASES)), "mine.py:score", None)
        return digest_of(suite), scorer_code_digest(suite)

    before, after = digests(0), digests(1)
    assert (before[0] == after[0], before[1] == after[1]) == (True, False)


def test_a_scorer_in_a_local_package_imports_from_that_package(monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    write("acme_checks/__init__.py", "def whole(task, answer): return 1")
    write("acme_checks/marks.py", "HALF = 0.5")
    write("acme_checks/deep.py", "from .marks import HALF\nfrom acme_checks import whole\ndef half(t, a): return HALF")
    suite = load_suite(write("a.csv", CASES))
    assert with_scorer(suite, "acme_checks.deep:half", None).scorer(None, None) == 0.5
    assert with_scorer(suite, "acme_checks:whole", None).scorer(None, None) == 1


@pytest.mark.parametrize(
    ("scorer", "rubric", "message"),
    [
        ("fuzzy", None, "not one of exact, text, number, final, overlap, f1, set, fields, judge or module:function"),
        ("absent:score", None, "No module named 'absent'"),
        ("absent.py:score", None, "There is no file absent.py"),
        ("mine:absent", None, "mine defines no 'absent'"),
        ("mine:lonely", None, r"lonely must be a function of \(task, answer\)"),
        ("mine:VALUE", None, "must be a function"),
        ("mine:", None, "module:function"),
        ("exact", "Be kind.", "--rubric is for --scorer judge"),
    ],
)
def test_a_bad_scorer_is_refused_before_it_is_used(scorer, rubric, message):
    write("mine.py", "VALUE = 3\ndef lonely(answer): return 1")
    with pytest.raises(SuiteError, match=message):
        bind(with_scorer(load_suite(write("a.csv", CASES)), scorer, rubric), [method()])


def test_a_tasks_id_does_not_depend_on_the_rows_around_it():
    rows = [json.dumps({"text": [str(number), '", "'], "expected": "x"}) for number in range(600)]
    together = bound(write("a.jsonl", "\n".join(rows)), text=list).tasks
    for index in (0, 255, 256, 599):
        assert bound(write("b.jsonl", rows[index]), text=list).tasks[0].id == together[index].id
