from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_tasks import Score, Suite, SuiteError, Task
from nooa_tasks.binding.soundness import check_scorer
from nooa_tasks.scorers.grades import read_grade
from nooa_tasks.scorers.matching import f1, text

WORDS = ["ash", "birch", "cedar", "elm", "fir", "oak"]
MOSTLY_ONE_LABEL = [Task(str(n), {"text": f"case {n}"}, "fine" if n % 10 else "fraud") for n in range(60)]
SORTING = [Task(x, {"text": " ".join([x, *WORDS[::-1]])}, " ".join(sorted([x, *WORDS]))) for x in WORDS]


async def checked(scorer, tasks, **extra):
    """The number of times that the scorer was asked."""
    asked = []

    async def score(task, answer):
        asked.append(answer)
        value = scorer(task, answer, **extra)
        return value if isinstance(value, Score) else Score(float(value))

    await check_scorer(Suite("suite", tasks, scorer), {"type": "string"}, score, len(tasks))
    return len(asked)


@pytest.mark.parametrize(
    ("scorer", "tasks", "message"),
    [
        (partial(f1), SORTING, "the input, echoed, a high score.*Use --scorer text"),
        (lambda task, answer: 1, MOSTLY_ONE_LABEL, "a high score.*--trust-scorer"),
        (lambda task, answer: answer != task.expected, MOSTLY_ONE_LABEL, "the expected answer a low score"),
        (lambda task, answer: answer in task.expected, MOSTLY_ONE_LABEL, "an empty answer"),
        (lambda task, answer: answer.startswith("f"), MOSTLY_ONE_LABEL, "another row's answer"),
    ],
)
async def test_a_scorer_that_cannot_tell_right_from_wrong_is_refused(scorer, tasks, message):
    with pytest.raises(SuiteError, match=message):
        await checked(scorer, tasks)


async def test_a_common_label_counts_against_no_sound_scorer():
    assert await checked(partial(text), MOSTLY_ONE_LABEL)
    assert await checked(lambda task, answer: answer == task.expected, MOSTLY_ONE_LABEL)


async def test_a_scorer_that_pays_is_asked_little_and_not_at_all_for_a_small_job():
    def judge(task, answer, services):
        return answer == task.expected

    assert await checked(judge, MOSTLY_ONE_LABEL, services=None) == 4
    assert await checked(judge, SORTING, services=None) == 0


@pytest.mark.parametrize(
    "form",
    [
        "[[ ## feedback ## ]]\nToo loud.\n\n[[ ## grade ## ]]\n**{}**\n\n[[ ## completed ## ]]",
        "[[ ## grade ## ]]\n1\nNo, wait.\n[[ ## feedback ## ]]\nToo loud.\n[[## Grade ##]] {}/4",
        '```json\n{{"grade": "{}", "feedback": "Too loud."}}\n```',
        "**Feedback:** Too loud.\n**Grade:** {} out of 4",
        "## Feedback\nToo loud.\n## Grade\n{}.",
        "<feedback>Too loud.</feedback><grade>{}</grade>",
        "Too loud.\nScore: {}",
        "Too loud.\nRating: [[{}]]",
        "Too loud.\nGrade (0-4): {}",
        "Grade: 4\nFeedback: Too loud.\nFinal score: {}",
        "Grade: 4\nFeedback: Too loud. Revised grade: {}",
    ],
)
def test_a_grade_is_read_in_near_forms_and_a_draft_is_not_it(form):
    assert [read_grade(form.format(grade)) for grade in (0, 3)] == [(0, "Too loud."), (3, "Too loud.")]


@pytest.mark.parametrize(
    "reply",
    ["I like it.", "Grade: 9", "Grade: 4/10", "Grade: 3 (out of 10)", "Grade: 3 or 4", "Grade: 40", "Grade: -1", ""],
)
def test_an_unclear_grade_is_not_guessed(reply):
    assert read_grade(reply) is None


@pytest.mark.parametrize(
    "reply",
    ['Feedback: {"student": "Al", "grade": 4} is wrong.\nGrade: 0', '{"grade": 0, "feedback": "Not a final grade: 4"}'],
)
def test_a_grade_that_the_feedback_quotes_is_not_the_judges(reply):
    assert read_grade(reply)[0] == 0


@given(st.text(), st.integers(0, 4))
def test_nothing_that_the_feedback_quotes_changes_the_grade(quoted, grade):
    reply = f'[[ ## grade ## ]]\n{grade}\n[[ ## feedback ## ]]\nIt says "grade": 4, Grade: 4 and {quoted}'
    assert read_grade(reply)[0] == grade
