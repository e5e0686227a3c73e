"""Makes worked examples of tasks, and picks those that best stand for the rest. It needs no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator

from nooa.prompting.examples import Example
from nooa_opt.operators.base import Situation

LONGEST_EXAMPLE = 1500  # characters
LABELS_SAMPLED = 32
_WORD = re.compile(r"\w+")
COVERED = 0.3  # what a word is still worth once an example holds it


def example_pool(situation: Situation, most: int, labels_only: bool = False) -> dict[str, Example]:
    tasks = list(islice(situation.tasks.values(), most))
    returns, seen = Draft202012Validator(situation.entry.returns), dict[str, bool]()

    def is_answer(label: Any) -> bool:
        if (key := repr(label)) not in seen:
            # None is a label only where the type names it. Where any value would do, it means that there is none.
            seen[key] = returns.is_valid(label) and (label is not None or not returns.is_valid(()))
        return seen[key]

    labels = [task.expected for task in tasks[:LABELS_SAMPLED] if task.expected is not None]
    usable = (task for task in tasks if task.plain and len(repr(task.inputs)) <= LONGEST_EXAMPLE)
    if sum(map(is_answer, labels)) > len(labels) / 2:
        examples = {task.id: Example((), task.inputs, task.expected) for task in usable if is_answer(task.expected)}
    else:  # The labels are not answers of the right type, but an answer that scored 1 is.
        passes = (x for task in usable if not labels_only and (x := situation.record.get(task.id)) and x.score == 1)
        examples = {x.task: Example((), situation.tasks[x.task].inputs, situation.trace(x).answer) for x in passes}
    return {task: example for task, example in examples.items() if size_of(example) <= LONGEST_EXAMPLE}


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
