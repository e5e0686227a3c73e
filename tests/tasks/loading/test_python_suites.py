import base64
import re
import sys
from pathlib import Path

import pytest

from nooa_tasks import SuiteError
from nooa_tasks.identity import digest_of
from nooa_tasks.loading.catalogue import list_suites, load_suite
from nooa_tasks.packing import pack
from tests.support.model_server import prompt_of
from tests.support.suites import agent, bound, pairs, rollouts, write

HEAD = "from nooa_tasks import Hosted, Live, Score, Suite, Task, action\n"
DATABASE = f"""{HEAD}
import sqlite3
from helper import TABLE

ANSWERS = {{3: "secret-6", 4: "secret-10"}}

def database(size):
    db = sqlite3.connect(":memory:")
    db.execute(f"create table {{TABLE}} (n)")
    db.executemany(f"insert into {{TABLE}} values (?)", [(n + 1,) for n in range(size)])
    return db

tasks = [Task(f"t{{size}}", {{"db": Live(database, size)}}, answer) for size, answer in ANSWERS.items()]
"""
GUESSING = f'''{HEAD}
class Guess:
    """A number is hidden."""

    def __init__(self, secret):
        self.secret, self.guesses = secret, []

    @action
    def guess(self, number: int, /, loudly: bool = False) -> str:
        """Says which way to go."""
        if number < 0:
            raise ValueError("Not below zero.")
        self.guesses.append(1 // (number != 13) * number)
        return "up" if number < self.secret else "down" if number > self.secret else "found"

    def reveal(self):
        return self.secret

def scorer(task, answer):
    game = task.inputs["game"]
    return Score(game.secret in game.guesses, f"{{game.guesses}} {{answer}}")

suite = Suite("guess", [Task(str(n), {{"game": Hosted(Guess, n)}}) for n in (1, 2)], scorer, scores_unfinished=True)
'''
DSPY = """
import dspy
trainset = [dspy.Example(question=q, answer=a).with_inputs("question") for q, a in [("a", "A"), ("b", "x")]]
testset = [dspy.Example(question="c", answer="C").with_inputs("question")]
"""


async def feedback(suite, server=None, **options):
    return sorted((rollout.score, rollout.feedback) for rollout in await rollouts(suite, server, **options))


async def test_a_live_input_is_built_in_the_worker_which_never_sees_the_suite():
    write("data/helper.py", "TABLE = 'numbers'")
    write("data/suite.py", DATABASE)
    agent("(self, db) -> str", "return 'secret-%d' % db.execute('select sum(n) from numbers').fetchone()")
    assert await feedback("data/suite.py") == [(1, "Correct.")] * 2
    assert b"secret" not in base64.b64decode(pack(load_suite("data/suite.py").tasks[0].inputs)["live:db"]["pickle"])


async def test_a_live_input_that_cannot_be_built_is_bad_input_and_not_a_wrong_answer():
    agent("(self, db) -> int", "return 1")
    with pytest.raises(ValueError, match=r"(?s)task t: 'db' cannot be built in a worker.*ZeroDivisionError"):
        await rollouts(write("suite.py", HEAD + "tasks = [Task('t', {'db': Live(lambda: 1 / 0)}, 1)]"))


async def test_each_rollout_gets_its_own_copy_of_a_data_frame_and_models_become_the_agents():
    source = """
    import dataclasses, pandas
    Query = dataclasses.make_dataclass("Query", ["column"])
    frame = pandas.DataFrame({"a": [1, 2]})
    tasks = [{"frame": frame, "query": Query("a"), "expected": 3}] * 2
    """
    head = "import pydantic\nclass Query(pydantic.BaseModel):\n    column: str"
    agent("(self, frame, query: Query) -> int", "return int(frame.pop(query.column).sum())", head)
    assert await feedback(write("suite.py", source)) == [(1, "Correct.")] * 2


async def test_an_environment_is_fresh_driven_by_proxy_and_seen_by_the_scorer():
    body = """
    number = 0
    while await game.guess(str(number)) != "found":
        number += 1
    try:
        await game.guess(-1)
    except ValueError as error:
        return [str(error), [name for name in dir(game) if name[0] != "_"], doc(game)]
    """
    agent("(self, game)", body, "from nooa.agentdoc import doc")
    (first, said), (second, also) = await feedback(write("suite.py", GUESSING))
    assert (first, second) == (1, 1)
    assert also.startswith("[0, 1] ['Not below zero.', ['guess'], ")
    assert said.startswith("[0, 1, 2] ")
    for documented in ("A number is hidden.", "async def guess(", "number: int", "loudly: bool = False", "which way"):
        assert documented in said


async def test_an_environment_that_changes_its_arguments_leaves_them_whole_for_the_next_rollout():
    source = """
import threading

class Deck:
    def __init__(self, table, lock):
        self.table = table

    @action
    def draw(self) -> int:
        return self.table["cards"].pop()

deck = Hosted(Deck, {"cards": [1, 2]}, lock=threading.Lock())
tasks = [Task(name, {"deck": deck}, 2) for name in "ab"]
"""
    agent("(self, deck) -> int", "return await deck.draw()")
    assert await feedback(write("suite.py", HEAD + source)) == [(1, "Correct.")] * 2


async def test_what_was_done_before_a_crash_counts_if_the_suite_says_so():
    agent("(self, game)", "await game.guess(1)\nawait game.guess('one')")
    scored = await rollouts(write("suite.py", GUESSING))
    assert sorted((rollout.score, rollout.crashed) for rollout in scored) == [(0, True), (1, True)]
    assert "valid integer" in scored[0].feedback


async def test_a_fault_in_an_environment_stops_the_run():
    agent("(self, game)", "try:\n    await game.guess(13)\nexcept Exception:\n    pass")
    with pytest.raises(RuntimeError, match=r"environment failed on task \d.*ZeroDivisionError.*suite.py, line 14"):
        await rollouts(write("suite.py", GUESSING))


async def test_dspy_examples_are_scored_by_their_metric_on_the_metered_model(serve):
    metric = """
def metric(gold, pred, trace, pred_name, pred_trace):
    note = dspy.Predict("text -> remark")(text=pred.answer).remark
    return dspy.Prediction(score=gold.answer == pred.answer, feedback=note)
"""
    server = serve(lambda request: f"<remark>{request['model']} saw {'B' in prompt_of(request)}</remark>")
    agent("(self, question: str) -> str", "return question.upper()")
    scored = await feedback(write("suite.py", DSPY + metric), server)
    assert scored == [(0, "reflector saw True"), (1, "reflector saw False"), (1, "reflector saw False")]
    assert [task.split for task in load_suite("suite.py").tasks] == ["search", "search", "test"]


def test_a_suite_registered_by_entry_point_is_listed_unimported_and_loaded(monkeypatch, tmp_path):
    write("site/acme_suites.py", "def tickets():\n    return [{'text': 'a', 'expected': 'x'}]")
    write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    write("site/acme-1.dist-info/entry_points.txt", "[nooa_opt.suites]\nacme = acme_suites:tickets\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    listed = {listing.name: listing.description for listing in list_suites()}
    assert ("acme_suites" in listed["acme"], "GSM8K" in listed["gsm8k"]) == (True, True)
    assert "acme_suites" not in sys.modules
    assert pairs(bound("acme")) == [({"text": "a"}, "x")]
    assert load_suite("acme").private_paths[0] == str(tmp_path / "site/acme_suites.py")


def test_the_digest_follows_a_recipes_arguments_and_not_its_address():
    def digest(size):
        source = f"{HEAD}tasks = [Task('t', {{'text': Live(lambda *_: 0, {size}, object())}}, 'x')]"
        return digest_of(bound(write("suite.py", source)))

    assert digest(1) == digest(1) != digest(2)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "must define one of suite, tasks"),
        ("tasks = []", "has no tasks"),
        ("def suite():\n    return 1 / 0", r"ZeroDivisionError.*suite.py, line 3"),
        ("tasks = [", "SyntaxError.*line 2"),
        ("raise SystemExit(0)", "SystemExit"),
        ("tasks = ['a']", "holds 'a'. Tasks must be all Task"),
        ("tasks = [Task('t', 'a', 'x')]", "inputs must be a dict"),
        ("tasks = [Task('t', {'text': 'a'}, 'x', 'train')]", "the split is 'train'"),
        ("tasks = [Task('t', {'text': 'a'}, 'x')] * 2", "repeated: 't'"),
        ("tasks = [Task('t', {'text': 'a'}, object())]", "task t: the expected answer is not plain data"),
        ("tasks = [Task('t', {'text': Live(lambda: tasks)}, 'x')]", "would show the agent their answers"),
        ("tasks = [Task('t', {'text': (n for n in 'a')}, 'x')]", "'text' cannot be sent to a worker"),
        ("tasks = [Task('t', {'text': Hosted(dict)}, 'x')]", "methods marked @action"),
        ("import dspy\nexamples = [dspy.Example(text='a')]", "example 1 has no inputs"),
    ],
)
def test_a_bad_python_suite_is_refused_with_the_cause(source, message):
    with pytest.raises(SuiteError, match=message):
        bound(write("suite.py", HEAD + source))


@pytest.mark.parametrize(
    ("name", "data_dir", "message"),
    [
        ("gsm8", None, "Did you mean gsm8k"),
        ("", None, "--suite"),
        ("absent.py", None, "no file absent.py"),
        ("arc", ".", "--data-dir is for built-in suites that read outside data"),
        ("gsm8k", "absent", "not a folder"),
        ("gsm8k", ".", "must hold train.jsonl"),
    ],
)
def test_a_suite_that_cannot_be_found_says_why(name, data_dir, message):
    with pytest.raises(SuiteError, match=message):
        load_suite(name, data_dir=data_dir)


async def test_the_manuals_examples_run():
    manual = "".join((Path(__file__).parents[3] / "docs" / x).read_text() for x in ("scorers.md", "python-suites.md"))
    scorer, live, hosted = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    agent("(self, text: str) -> str", "return text")
    cases = write("a.csv", "text,keywords\nred fox,red hen\n")
    assert await feedback(cases, scorer=f"{write('checks.py', scorer)}:score") == [(0, "It leaves out ['hen'].")]
    agent("(self, question: str, db) -> int", "return db.execute('select sum(amount) from orders').fetchone()[0]")
    assert await feedback(write("live.py", live)) == [(1, "Correct.")]
    agent("(self, game)", "await game.guess(8)")
    assert sum(score for score, _ in await feedback(write("hosted.py", hosted))) == 1
