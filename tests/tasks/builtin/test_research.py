import json
from runpy import run_path

import pytest

from nooa.unifiedllm import get_llm_client
from nooa_tasks.builtin import arc
from tests.support.model_server import cell, prompt_of, value
from tests.support.worlds import AGENTS, evolve_from_wrong_to_right

TRAIN = [{"input": [[1, 2], [3, 4]], "output": [[2, 1], [4, 3]]}]
TEST = [[[5, 6], [7, 8]]]
MIRROR, FLIP = "[row[::-1] for row in grid]", "grid[::-1]"


def program(body):
    return cell(
        f"def transform(grid):\n    return {body}\nprint(self.check(transform, train))\nreturn_result(transform)"
    )


def researcher(programs):
    return lambda request: programs(request) if "tools" in request else value("The grid is rearranged.")


@pytest.fixture
def solve(serve):
    async def run(*replies):
        queue = list(replies)
        server = serve(researcher(lambda _: queue.pop(0) if len(queue) > 1 else queue[0]))
        agent = run_path(str(AGENTS / "research.py"))["Research"](
            llm=get_llm_client("openai/task", api_base=server.url)
        )
        return await agent.solve(TRAIN, TEST), server.requests

    return run


async def test_a_program_that_fits_the_training_pairs_ends_the_work(solve):
    answer, requests = await solve(program(MIRROR))
    assert answer == [[[[6, 5], [8, 7]]]]
    assert len(requests) == 2
    assert "12\n34" in prompt_of(requests[0])


async def test_a_refuted_hypothesis_is_revised_and_kept_as_the_second_attempt(solve):
    answer, requests = await solve(program(FLIP), program(MIRROR))
    assert answer == [[[[6, 5], [8, 7]], [[7, 8], [5, 6]]]]
    assert "(0,0) is 3, expected 2" in prompt_of(requests[2])


async def test_a_program_that_wrecks_its_input_and_raises_costs_only_its_attempt(solve):
    answer, _ = await solve(program("grid.clear() + 1"), program(MIRROR))
    assert answer == [[[[6, 5], [8, 7]]]]


async def test_a_model_that_never_finishes_is_stopped(solve):
    answer, requests = await solve(cell("print('thinking')"))
    assert (answer, len(requests)) == ([[]], 14)


def test_evolve_improves_the_seed_agent_on_arc(nooa_opt, serve):
    draw = run_path(str(AGENTS / "research.py"))["describe"]
    puzzles = {draw(task.inputs["train"], task.inputs["test"]): task for task in arc.load().tasks}

    def recall(request):
        prompt = prompt_of(request)
        task = next(task for drawn, task in puzzles.items() if drawn in prompt)
        pairs = [(pair["input"], pair["output"]) for pair in task.inputs["train"]]
        pairs += zip(task.inputs["test"], task.expected, strict=True)
        return program(f"next(after for before, after in {json.dumps(pairs)} if before == grid)")

    wrong = researcher(lambda _: program("[[0, 9, 0, 9, 0]]"))
    result = evolve_from_wrong_to_right(
        nooa_opt, serve, "research.py", "arc", "--max-rollouts", 100, right=researcher(recall), wrong=wrong
    )
    assert (result["seed"]["score"], result["tests"][0]["pick"]["score"]) == (0, 1)
