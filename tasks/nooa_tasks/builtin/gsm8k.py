"""GSM8K grade-school word problems, each with a number for its answer.

By Cobbe et al. (2021), MIT.
"""

from pathlib import Path

from nooa_tasks.builtin.downloads import Source, rows_with
from nooa_tasks.scorers.matching import number
from nooa_tasks.suite import Score, Split, Suite, SuiteError, Task
from nooa_tasks.tables import Row
from nooa_tasks.values.numerals import read_number

SOURCE = Source(
    "gsm8k",
    "openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data",
    {"train.jsonl": None, "test.jsonl": "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14"},
)


def load(data_dir: Path | None) -> Suite:
    train, test = (SOURCE.file(name, data_dir) for name in ("train.jsonl", "test.jsonl"))
    tasks = [_task(row, "search") for row in rows_with(train, "question", "answer")]
    tasks += [_task(row, "test") for row in rows_with(test, "question", "answer")]
    return Suite("gsm8k", tasks, grade, private_paths=(str(train), str(test)))


def grade(task: Task, answer: object) -> Score:
    """1 for the right number. The feedback on a wrong one holds the worked solution."""
    score = number(task, answer)
    return score if score.value else Score(0.0, f"{score.feedback}\nA worked solution: {task.notes['working']}")


def _task(row: Row, split: Split) -> Task:
    working, _, final = str(row.cells["answer"]).rpartition("####")
    try:
        expected = read_number(final)
    except ValueError as error:
        raise SuiteError(f"{row.place}: the answer must end with #### and a number.") from error
    return Task("", {"question": row.cells["question"]}, expected, split, notes={"working": working.strip()})
