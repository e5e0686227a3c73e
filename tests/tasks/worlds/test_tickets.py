from collections import Counter
from runpy import run_path
from typing import get_args

from nooa_tasks.builtin import tickets
from tests.support.worlds import AGENTS


def test_the_messages_are_distinct_and_balanced_over_the_agents_teams():
    tasks = tickets.load().tasks
    teams = get_args(run_path(str(AGENTS / "triage.py"))["Team"])
    assert Counter(task.expected for task in tasks) == dict.fromkeys(teams, 32)
    assert len({task.inputs["message"].lower() for task in tasks}) == 256
