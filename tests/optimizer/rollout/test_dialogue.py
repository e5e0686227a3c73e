"""Conversations, from the user's file to the score."""

import json
from contextlib import closing

import pytest

from nooa_opt.broker.core import Broker
from nooa_opt.errors import RunStopped
from nooa_opt.records import SEED, Candidate
from nooa_opt.rollout.run_setup import open_setup
from nooa_opt.rollout.runner import Runner
from nooa_opt.store.journal import Journal
from nooa_tasks import SuiteError
from nooa_tasks.splits import split
from tests.support.model_server import prompt_of
from tests.support.suites import agent, bound, settings_for, write

HEAD = "conversation_id,turn,text,expected\n"
REMEMBERS = """
    self.heard = [*getattr(self, "heard", []), text]
    assert text != "boom"
    return "+".join(self.heard)
"""


async def run_all(suite, server=None, times=1):
    async with open_setup(settings := settings_for(suite, server, holdout=0)) as setup:
        with closing(Journal.temporary()) as journal:
            runner = Runner(setup.suite, setup.entry, setup.workers, Broker(setup.models, journal, settings))
            assert not any("No task has a value for" in note for note in setup.notes)
            done = [await runner.run(Candidate(SEED, setup.source), task) for task in [*setup.suite.tasks] * times]
            assert await runner.first_rescored(done) is None
            return done


def turns(suite):
    return [[(*turn.inputs.values(), turn.expected) for turn in task.turns or [task]] for task in suite.tasks]


def chat(*said, **more):
    messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(said)]
    return json.dumps({"messages": messages, **more}) + "\n"


async def test_turns_run_in_order_on_one_agent_and_feedback_names_the_one_that_failed():
    agent("(self, text: str) -> str", REMEMBERS)
    rows = "a,10,z,x+y+z\nb,1,p,p\na,2,y,wrong\na,1,x,\nb,2,boom,\nb,3,q,q\n,,alone,alone\n"
    (a, trace), (b, _), (alone, _) = await run_all(write("a.csv", HEAD + rows))
    assert (a.score, a.feedback) == (0.5, "Turn 2 of 3: Expected 'wrong', got 'x+y'.")
    assert [(turn.answer, turn.score) for turn in trace.turns] == [("x", None), ("x+y", 0), ("x+y+z", 1)]
    assert trace.answer["turn 2"] == "x+y"
    assert (b.score, b.crashed, alone.score) == (0.5, True, 1)
    assert b.feedback.startswith("Turn 2 of 3: agent.py, line")


async def test_a_worker_holds_no_expected_answer_and_no_later_turn():
    sent = "return str([x.order for x in gc.get_objects() if type(x).__name__ == 'Link'])"
    agent("(self, text: str) -> str", sent, "import gc")
    [(_, trace)] = await run_all(write("a.csv", HEAD + "a,1,opening,gold-1\na,2,sequel,gold-2\n"))
    assert "opening" in trace.turns[0].answer
    assert "sequel" not in trace.turns[0].answer
    assert "gold" not in str(trace.answer)


def test_a_conversation_is_one_task_whatever_the_order_of_its_rows():
    rows = [f"c{n},{turn},say {turn * n},{turn}\n" for n in range(1, 9) for turn in (1, 2)]
    suite, backwards = (bound(write("a.csv", HEAD + "".join(order))) for order in (rows, rows[::-1]))
    assert {task.id for task in suite.tasks} == {task.id for task in backwards.tasks}
    assert [[len(task.turns) for task in side] for side in split(suite.tasks, 0.25, 0)] == [[2] * 6, [2] * 2]
    marked = bound(write("a.csv", "Conversation ID,text,expected,split\n1,a,,test\n1,b,c,\n2,d,e,train\n"))
    assert [(task.split, len(task.turns)) for task in marked.tasks] == [("test", 2), ("search", 0)]


@pytest.mark.parametrize(("columns", "tasks"), [("Session ID,turn", 1), ("conversation,turn", 1), ("session_id,n", 2)])
def test_the_id_may_have_another_name_beside_a_column_of_turns(columns, tasks):
    assert len(bound(write("a.csv", f"{columns},text,expected\na,1,x,y\na,2,z,y\n")).tasks) == tasks


def test_a_chat_is_a_conversation_unless_the_method_takes_it_whole():
    file = write("a.jsonl", chat("a", "b", "c", "d") + chat("e", "f"))
    assert turns(bound(file)) == [[("a", "b"), ("c", "d")], [("e", "f")]]
    assert turns(bound(file, input=str))[0] == [("user: a\n\nassistant: b\n\nuser: c", "d")]
    assert not bound(file, messages=list).tasks[0].turns
    assert turns(bound(write("a.jsonl", chat("a", "b", "c", expected="7")))) == [[("a", None), ("c", "7")]]
    assert turns(bound("a.jsonl", int)) == [[("user: a\n\nassistant: b\n\nuser: c", 7)]]


@pytest.mark.parametrize(("asker", "answerer"), [("Customer", "Agent"), ("human", "ai"), ("user", "model")])
def test_the_roles_of_a_chat_may_have_other_names(asker, answerer):
    renamed = chat("a", "b", "c", "d").replace("user", asker).replace("assistant", answerer)
    assert turns(bound(write("a.jsonl", renamed))) == [[("a", "b"), ("c", "d")]]


def test_a_chat_with_one_question_leaves_out_its_greeting_and_tool_calls():
    greeting, question, answer = (
        {"role": role, "content": text} for role, text in [("assistant", "hi"), ("user", "a"), ("assistant", "b")]
    )
    call = [{"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}, {"role": "tool", "content": "7"}]
    for messages in ([greeting, question, answer], [question, *call, answer]):
        assert turns(bound(write("a.jsonl", json.dumps({"messages": messages})))) == [[("a", "b")]]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("a,1,x,y,\na,1,z,y,\n", "row 2 and a.csv, row 3 are both turn 1"),
        ("a,1,x,y,\na,next,z,y,\n", "row 3: the turn is 'next'"),
        ("a,1,x,y,\n,2,z,y,\n", "row 3 is turn 2, but has no conversation_id"),
        ("a,0,x,y,\n,1,z,y,\n", "row 3 is turn 1, but has no conversation_id"),
        ("a,,x,y,\n,,z,y,\nb,,v,y,\n,,w,y,\n", "No two rows share a conversation_id, and 2 have none"),
        ("a,1,x,,\na,2,z,,\nb,1,x,y,\n", "row 2: no turn of this conversation has an expected answer"),
        ("A,1,x,y,\na,2,z,y,\n", "have the ids 'A' and 'a'"),
        ("a,1,x,y,train\na,2,z,y,test\n", "in different splits"),
    ],
)
def test_a_muddled_conversation_is_refused_with_its_row(rows, said):
    with pytest.raises(SuiteError, match=said):
        bound(write("a.csv", HEAD.replace("\n", ",split\n") + rows))


async def test_a_simulated_user_is_metered_and_replayed_and_its_faults_stop_the_run(serve):
    server = serve(lambda request: "[END]" if "hi+more" in prompt_of(request) else "more")
    agent("(self, text: str, order: int) -> str", REMEMBERS)
    suite = """
        from nooa_tasks import SimulatedUser, Task
        tasks = [Task("t", {{"text": "hi", "order": 7}}, user={})]
        def scorer(task, answer):
            return answer == "hi+more" and [turn.inputs["order"] for turn in task.history] == [7, 7]
    """
    (first, trace), (again, _) = await run_all(write("s.py", suite.format("SimulatedUser('Be curt.')")), server, 2)
    assert (first.score, again.score, len(server.requests)) == (1, 1, 2)
    assert (first.cost_usd, first.judging_usd) == (0, pytest.approx(server.billed()))
    assert trace.inputs["turn 2"] == {"text": "more", "order": 7}
    with pytest.raises(RunStopped, match=r"The simulated user failed on task t.*returned 5"):
        await run_all(write("s.py", suite.format("lambda task, history: 5")))
