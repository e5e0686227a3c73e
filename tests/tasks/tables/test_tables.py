import csv
import datetime
import json
from pathlib import Path
from typing import Literal

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nooa_tasks import SuiteError, limits
from nooa_tasks.loading.catalogue import load_suite
from nooa_tasks.tables import read_rows
from tests.support.suites import bound, pairs, write

Label = Literal["NA", "007", "billing"]
CLEAN = [({"text": "Café, twice", "count": 1200}, "NA"), ({"text": 'two\n"lines"', "count": 7}, "007")]
RECORDS = [inputs | {"expected": expected} for inputs, expected in CLEAN]
CSV = 'text,count,expected\n"Café, twice",1200,NA\n"two\n""lines""",7,007\n'
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)

SAVED = {
    "clean.csv": CSV,
    "bom_crlf.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "semicolons.csv": 'sep=;\ntext;count;expected\nCafé, twice;1 200;NA\n"two\n""lines""";7;007\n',
    "tabs.tsv": 'text\tcount\texpected\nCafé, twice\t1,200\tNA\n"two\n""lines"""\t7\t007\n',
    "title.csv": "Cases, March,,\n,,\n" + CSV + ",,\n\n",
    "header.csv": CSV.replace("text,count,expected", " Text , COUNT ,Expected "),
    "padded.csv": 'text, count, expected,,\n "Café, twice", 1200 , na ,,\n\n"two\n""lines""", 7.0, 007\n',
    "indexed.csv": ',text,count,expected\n0,"Café, twice",1200,NA\n1,"two\n""lines""",7,007\n',
    "joined.csv": CSV.replace("NA\n", "NA\ntext,count,expected\n"),
    "lines.jsonl": "\ufeff\n" + LINES + "\n",
    "lines.json": LINES,
    "pretty.jsonl": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "list.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"version": 2, "data": RECORDS}),
    "calls.jsonl": "".join(
        json.dumps({"args": [x["text"]], "kwargs": {"count": x["count"]}, "expected": x["expected"]}) + "\n"
        for x in RECORDS
    ),
}


def read(name):
    return pairs(bound(name, Label, text=str, count=int))


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(name):
    assert read(write(name, SAVED[name].encode())) == CLEAN


def test_a_workbook_is_read_from_the_sheet_that_has_the_answers():
    rows = [["Cases"], [], [None, "Text", "Count", "Expected"], *([None, *record.values()] for record in RECORDS)]
    assert read(workbook("cases.xlsx", notes=[["About", "these"], ["a", "b"]], cases=rows)) == CLEAN


def test_numbers_and_dates_in_a_workbook_are_what_the_sheet_shows():
    rows = [["text", "due", "expected"], [12, datetime.datetime(2024, 3, 5), 0.1 + 0.2]]
    suite = bound(workbook("cases.xlsx", cases=rows), float, text=str, due=datetime.date)
    assert pairs(suite) == [({"text": "12", "due": "2024-03-05"}, 0.3)]


def test_a_cell_merged_downwards_belongs_to_each_of_its_rows():
    book = openpyxl.load_workbook(workbook("a.xlsx", cases=[["text", "expected"], ["a", "x"], ["b"]]))
    book["cases"].merge_cells("B2:B4")
    book.save("a.xlsx")
    assert pairs(bound("a.xlsx")) == [({"text": "a"}, "x"), ({"text": "b"}, "x")]


def test_sheets_are_splits_if_they_are_named_so_and_are_otherwise_ambiguous():
    first, second = [["text", "expected"], ["a", "x"]], [["text", "expected"], ["b", "y"]]
    assert [t.split for t in bound(workbook("a.xlsx", Train=first, Test=second)).tasks] == ["search", "test"]
    with pytest.raises(SuiteError, match="several tables of tasks, and 'May' is one"):
        load_suite(workbook("b.xlsx", May=first, June=second))


def test_parquet_gives_the_clean_result_and_its_nan_is_an_empty_cell():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), "cases.parquet")
    assert read("cases.parquet") == CLEAN
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a"], "expected": [float("nan")]}), "gaps.parquet")
    assert read_rows(Path("gaps.parquet"), "expected")[0].cells == {"text": "a", "expected": None}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,expected\nfine,x\nwell, well,x\n", "row 3 has 'x' beyond the last column"),
        ("a.csv", 'text,expected\nfine,x\n"open,x\nmore,y\n', "row 3: unexpected end of data"),
        ("a.csv", "text,Text ,expected\na,b,c\n", "row 1: the columns 'text' and 'Text' have the same name"),
        ("a.csv", "text,expected\na,x\nTotal: 1\n", "row 3 has no expected answer"),
        ("a.csv", "text,label\na,x\n", "no answers in a column 'expected'. It has 'text', 'label'.*--expected"),
        ("a.csv", "text,expected,split\na,x,tset\n", "row 2: the split 'tset'"),
        ("a.json", '{"text": "café"}'.encode("cp1252"), "not UTF-8"),
        ("a.csv", "text,expected\na,x\n".encode("utf-16-le"), "not UTF-8"),
        ("a.csv", "text,expected\n", "has no rows"),
        ("a.csv", "", "has no rows"),
        ("a.jsonl", '{"text": "a", "expected": "x"}\n{"text": "b",}\n', "line 2, column 14 is not JSON"),
        ("a.jsonl", '{"text": "a", "expected": "x"}\n\n{"expected": "y"}\n', "line 3 gives no values for 'text'"),
        ("a.jsonl", '{"text": "a", "expected": "x", "expected": "y"}', "'expected' appears twice"),
        ("a.jsonl", '{"text": "\\ud83d", "expected": "x"}', "line 1 contains an invalid Unicode character"),
        ("a.json", '["a", "b"]', "item 1 is 'a', but each row must be an object"),
        ("a.json", '[{"text": ' + "[" * 60 + "]" * 60 + "}]", "item 1 nests lists or objects more than 50 deep"),
        ("a.json", "[" * 100_000, "more than 50 deep"),
        ("a.xlsx", "text,expected\n", "not a readable workbook"),
        ("a.parquet", "text,expected\n", "cannot be read as Parquet"),
        ("a.docx", "", "Save it as one of .csv"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(name, content, message):
    with pytest.raises(SuiteError, match=message):
        bound(write(name, content))


def test_an_oversized_file_is_refused_unread():
    with Path("big.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(SuiteError, match="the limit is 256 MB"):
        load_suite("big.csv")


@pytest.mark.parametrize("name", ["clean.csv", "lines.jsonl", "list.json"])
def test_too_many_rows_are_refused(monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_TASKS", 1)
    with pytest.raises(SuiteError, match="more than 1 rows"):
        load_suite(write(name, SAVED[name]))


def test_a_long_cell_is_read_and_one_past_the_limit_is_refused():
    assert len(bound(write("a.csv", f"text,expected\n{'x' * 500_000},y\n")).tasks[0].inputs["text"]) == 500_000
    with pytest.raises(SuiteError, match=r"line 1 holds 8.0 MB"):
        bound(write("a.jsonl", json.dumps({"text": "x" * limits.MAX_TASK_BYTES, "expected": "y"})))


CELLS = st.text(',;\t|" \nab€', min_size=1).map(lambda text: f"<{text}>")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_wrote_is_read_back(rows, delimiter):
    with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("text", "expected"), *rows])
    assert [tuple(row.cells.values()) for row in read_rows(Path("a.csv"), "expected")] == rows


def test_sheets_without_the_answer_column_are_all_read_but_for_notes():
    first, second = [["text", "size"], ["a", 1]], [["text", "size"], ["b", 2]]
    notes = [["Read me"], ["One row for each order"]]
    assert len(load_suite(workbook("a.xlsx", Notes=notes, Orders=first)).tasks) == 1
    assert [t.split for t in load_suite(workbook("b.xlsx", Train=first, Test=second)).tasks] == ["search", "test"]
    with pytest.raises(SuiteError, match="several tables of tasks"):
        load_suite(workbook("c.xlsx", May=first, June=second))


@pytest.mark.parametrize(
    ("number", "form", "kind", "cell"),
    [
        (7, "000", str, "007"),
        (7, "000", int, 7),
        (12345, "000", str, "12345"),
        (21345678, r"00000\-0000", str, "02134-5678"),
        (42, '"INV-0"0000', str, "INV-00042"),
        (7, "0.00", str, "7"),
        (7.5, "000", float, 7.5),
        ("n/a", "000", str, "n/a"),
    ],
)
def test_a_code_in_a_workbook_keeps_the_zeros_that_the_sheet_shows(number, form, kind, cell):
    book = openpyxl.load_workbook(workbook("a.xlsx", cases=[[], [None, "text", "expected"], [None, number, "x"]]))
    book["cases"]["B3"].number_format = form
    book.save("a.xlsx")
    assert pairs(bound("a.xlsx", text=kind)) == [({"text": cell}, "x")]


def test_codes_are_found_in_far_columns_of_later_sheets_and_empty_or_hidden_ones_do_no_harm():
    rows = [[None] * 27 + cells for cells in (["text", "expected"], [7, "x"], [8, "y"])]
    book = openpyxl.load_workbook(workbook("a.xlsx", old=rows, cases=rows))
    book["old"].sheet_state = "hidden"
    for cell in (book["old"]["AB2"], book["cases"]["AB3"], book["cases"]["AZ90"]):
        cell.number_format = "000"
    book.save("a.xlsx")
    assert pairs(bound("a.xlsx", text=str)) == [({"text": "7"}, "x"), ({"text": "008"}, "y")]


def test_an_error_or_an_uncalculated_formula_in_a_workbook_is_not_an_empty_cell():
    with pytest.raises(SuiteError, match=r"row 2: the expected answer is '#N/A'"):
        bound(workbook("a.xlsx", cases=[["text", "expected"], ["a", "#N/A"]]), int | None)
    with pytest.raises(SuiteError, match="cell A2 is a formula that was never calculated"):
        bound(workbook("b.xlsx", cases=[["text", "expected"], ["=B2", "x"]]))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-8-sig"])
def test_the_encodings_that_excel_saves_are_read_and_a_guess_is_named(encoding):
    text = "café €5, it\u2019s"
    suite = load_suite(write("a.csv", f"text\texpected\r\n{text}\tx\r\n".encode(encoding)))
    assert suite.tasks[0].inputs == {"text": text}
    assert ["Windows-1252" in remark for remark in suite.remarks] == [True] * (encoding == "cp1252")
