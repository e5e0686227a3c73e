"""Runs a seed agent on a built-in suite, against a scripted model."""

import json
from pathlib import Path

from tests.support.model_server import prompt_of

AGENTS = Path(__file__).parents[2] / "agents"
ADVICE = "Take great care."


def evolve_from_wrong_to_right(nooa_opt, serve, agent, suite, *options, right, wrong):
    """The model follows `right` only once the reflector has put its advice in the agent's prompt."""
    rewritten = (AGENTS / agent).read_text().replace('"""You ', f'"""{ADVICE} You ')

    def script(request):
        if request["model"] == "reflector":
            return f"The model is careless.\n```python\n{rewritten}```"
        return (right if ADVICE in prompt_of(request) else wrong)(request)

    command = ["evolve", AGENTS / agent, "--suite", suite, *serve(script).options(), "--output", "best.py", "--json"]
    result = json.loads(nooa_opt(*command, *options).stdout)
    assert ADVICE in Path("best.py").read_text()
    return result
