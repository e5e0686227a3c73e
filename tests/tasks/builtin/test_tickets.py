from collections import Counter
from runpy import run_path
from typing import get_args

import pytest

from nooa_tasks.builtin import shop_intents, tickets
from tests.support.model_server import value
from tests.support.worlds import AGENTS, evolve_from_wrong_to_right


@pytest.mark.parametrize(
    ("suite", "agent", "labels", "each"), [(tickets, "triage.py", "Team", 32), (shop_intents, "inbox.py", "Intent", 20)]
)
def test_the_messages_are_distinct_and_balanced_over_the_agents_labels(suite, agent, labels, each):
    tasks = suite.load().tasks
    assert Counter(x.expected for x in tasks) == dict.fromkeys(get_args(run_path(str(AGENTS / agent))[labels]), each)
    assert len({task.inputs["message"].lower() for task in tasks}) == len(tasks)


def test_right_teams_score_1_wrong_ones_0_and_evolve_completes(nooa_opt, serve):
    teams = {task.inputs["message"][:40]: task.expected for task in tickets.load().tasks}

    def team_of(request):
        return next(team for start, team in teams.items() if repr(start)[1:-1] in request["messages"][-1]["content"])

    result = evolve_from_wrong_to_right(
        *(nooa_opt, serve, "triage.py", "tickets", "--operator", "reflect", "--holdout", 0.05, "--max-rollouts", 90),
        right=lambda request: value(team_of(request)),
        wrong=lambda request: value("privacy" if team_of(request) == "billing" else "billing"),
    )
    assert (result["verdict"], result["seed"]["score"], result["tests"][0]["pick"]["score"]) == ("improved", 0, 1)
