"""Our own generated tests of how well a model uses the agent interface, in ten kinds."""

from pathlib import Path
from random import Random
from typing import Any

from nooa_tasks.builtin.capability.cases import KINDS
from nooa_tasks.scorers.matching import CORRECT
from nooa_tasks.suite import Score, Suite, Task

VARIANTS = ("1", "2", "3", "4", "stress")


def load() -> Suite:
    tasks = []
    for kind, generators in KINDS.items():
        for generate in generators:
            for variant in VARIANTS:
                name = f"{generate.__name__}-{variant}"
                inputs = generate(Random(name), variant == "stress")._asdict()
                expected = inputs.pop("expected")
                tasks.append(Task(name, inputs, expected, kind=kind))
    return Suite("capability", tasks, grade, private_paths=(str(Path(__file__).parent),))


def is_stress(task: Task) -> bool:
    return task.id.endswith("-stress")


def grade(task: Task, answer: Any) -> Score:
    """A request for an effect is judged by the subject's state, whatever the agent says."""
    effect = task.inputs["form"] == "effect"
    got = task.inputs["subject"].outcome if effect else answer
    if got == task.expected:
        return CORRECT
    return Score(0.0, f"The {'final state' if effect else 'answer'} was {got!r:.600}, expected {task.expected!r:.600}.")
