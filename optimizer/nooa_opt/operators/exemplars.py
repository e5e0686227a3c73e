"""Makes worked examples of tasks, and picks those that best stand for the rest. It needs no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice

from jsonschema import Draft202012Validator

from nooa.prompting.examples import Example
from nooa_opt.operators.base import Situation
from nooa_tasks import Task

LONGEST_EXAMPLE = 1500  # characters
_WORD = re.compile(r"\w+")
COVERED = 0.3  # what a word is still worth once an example holds it


def example_pool(situation: Situation, most: int, labels_only: bool = False) -> dict[str, Example]:
    tasks = list(islice(situation.tasks.values(), most))
    returns = Draft202012Validator(situation.entry.returns)
    labelled = all(task.expected is not None and returns.is_valid(task.expected) for task in tasks[:8])
    examples = ((task.id, _example(situation, task, labelled)) for task in tasks if labelled or not labels_only)
    return {task: example for task, example in examples if example and size_of(example) <= LONGEST_EXAMPLE}


def _example(situation: Situation, task: Task, labelled: bool) -> Example | None:
    """A task with its label or, where the label is not an answer of the right type, with an answer that scored 1."""
    if not task.plain or len(repr(task.inputs)) > LONGEST_EXAMPLE:
        return None
    if labelled:
        return None if task.expected is None else Example((), task.inputs, task.expected)
    rollout = situation.record.get(task.id)
    return Example((), task.inputs, situation.trace(rollout).answer) if rollout and rollout.score == 1 else None


def size_of(example: Example) -> int:
    return len(repr((example.args, example.kwargs, example.result)))


def kind_of(example: Example) -> str:
    """The kind of answer: the answer itself, or a structured answer's short fields, which are its labels."""
    result = example.result
    if isinstance(result, dict):
        return repr({key: x for key, x in result.items() if isinstance(x, bool | str) and " " not in str(x)})
    return repr(result)


def comes_in_kinds(examples: Sequence[Example]) -> bool:
    return len(set(map(kind_of, examples))) <= len(examples) / 2


def representatives(pool: Sequence[Example], held: Sequence[Example], count: int) -> list[Example]:
    """More examples to go with `held`: one kind after another, each with the most words typical of its kind."""
    in_kinds = comes_in_kinds(pool)
    groups: dict[str, list[tuple[Example, set[str]]]] = defaultdict(list)
    for example in pool:
        groups[kind_of(example) if in_kinds else ""].append((example, _words(example)))
    everywhere = Counter(word for group in groups.values() for _, words in group for word in words)
    worth: dict[str, dict[str, float]] = {}
    for kind, group in groups.items():
        here = Counter(word for _, words in group for word in words)
        worth[kind] = defaultdict(float, {word: n * (n - 1) / everywhere[word] for word, n in here.items()})
    taken: Counter[str] = Counter()

    def take(example: Example) -> None:
        kind = kind_of(example) if in_kinds else ""
        taken[kind] += 1
        if kind in groups:
            groups[kind] = [member for member in groups[kind] if member[0] != example]
            worth[kind] |= {word: worth[kind][word] * COVERED for word in _words(example)}

    for example in held:
        take(example)
    chosen: list[Example] = []
    while len(chosen) < count and any(groups.values()):
        kind = min((kind for kind in groups if groups[kind]), key=lambda kind: (taken[kind], -len(groups[kind])))
        # The root favours short examples, which cost less on every call.
        best, _ = max(groups[kind], key=lambda x: sum(map(worth[kind].__getitem__, x[1])) / (len(x[1]) + 1) ** 0.5)
        chosen.append(best)
        take(best)
    return chosen


def _words(example: Example) -> set[str]:
    return set(_WORD.findall(" ".join(map(str, (*example.args, *example.kwargs.values()))).lower()))
