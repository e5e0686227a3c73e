"""Runs a seed agent on a built-in suite, against a scripted model."""

import json
from pathlib import Path

AGENTS = Path(__file__).parents[2] / "agents"


def evaluate(nooa_opt, server, agent, suite, *options):
    model = ["--model", "openai/task", "--api-base", server.url, "--price", "openai/task=1,4"]
    return json.loads(nooa_opt("eval", AGENTS / agent, "--suite", suite, *model, "--json", *options).stdout)


def evolve(nooa_opt, server, agent, suite, *options):
    command = ["evolve", AGENTS / agent, "--suite", suite, *server.options(), "--budget", 50, "--output", "best.py"]
    return json.loads(nooa_opt(*command, "--json", *options).stdout)
