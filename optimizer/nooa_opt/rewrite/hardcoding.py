"""Notices a rewrite that has learnt tasks by heart, as a lookup table, a match on inputs or a paste into prose.

It compares a rewrite's new literals with the tasks. What many tasks share is general knowledge, and is allowed.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import starmap
from operator import or_, sub
from typing import Any

from nooa_opt.rewrite.syntax.literals import Literals, bare_words, leaves, literals, literals_of_text
from nooa_opt.rewrite.trees.kinds import is_prose, is_python
from nooa_opt.tree import Tree
from nooa_tasks import Task

RARE = 2  # what no more tasks than this share is particular to them
TABLE = 3  # so many short matches are no coincidence
PHRASE = 4  # words that make a match telling by itself
PASTE, STRIDE = 50, 25  # characters of a long input that count as a paste, and the step between those tried

_LONGEST = 40  # words of an input that is looked for whole; a longer one is found as a paste
_COMMON_KNOWLEDGE = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million
billion dozen half quarter first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth january
february march april may june july august september october november december monday tuesday wednesday thursday friday
saturday sunday"""
_COMMON_WORDS = set(_COMMON_KNOWLEDGE.split())
_ADVICE = "State the general rule. A worked example is allowed only as a `>>>` call in its method's docstring."


class Memorised:
    def __init__(self, tasks: Sequence[Task], returns: dict[str, Any]) -> None:
        self.tasks, self.returns = tasks, returns

    def objection(self, files: Mapping[str, str], known: Iterable[Tree]) -> str | None:
        """Why these files special-case tasks. Whatever they held in one of the `known` trees is passed over."""
        old = [_literals(path, tree[path]) for tree in known for path in files if path in tree]
        added = reduce(sub, old, reduce(or_, starmap(_literals, files.items()), Literals(set(), set(), set())))
        if not (added.texts or added.pairs):
            return None
        before = "\n".join(f" {text} " for found in old for text in found.texts)

        def newly_held(wanted: set[str]) -> str | None:
            return _telling(text for text in _held(added.texts, wanted) if f" {text} " not in before)

        pieces = (piece for piece in _pieces(added.texts, added.values - self._labels) if piece not in before)
        if found := newly_held(self._inputs) or next(filter(self._holders, pieces), None):
            return f"It hard-codes the input of a task ({_shown(found.strip())}). {_ADVICE}"
        if found := newly_held(self._answers) or self._keyed(added.pairs):
            return f"It hard-codes the answer to a task ({_shown(found)}). {_ADVICE}"
        return None

    @cached_property
    def _by_input(self) -> dict[str, Task]:
        """Tasks with the same inputs count once."""
        return {f" {bare_words(list(task.inputs.values()))} ": task for task in self.tasks}

    @cached_property
    def _corpus(self) -> str:
        return "\n".join(self._by_input)

    @cached_property
    def _inputs(self) -> set[str]:
        whole = (text.strip() for text, task in self._by_input.items() if _is_one_text(task))
        others = (task for task in self._by_input.values() if not _is_one_text(task))
        parts = (part for task in others for part in {*map(bare_words, _parts(task.inputs))})
        return self._rare([*whole, *parts])

    @cached_property
    def _all_answers(self) -> Counter[str]:
        return Counter(bare_words(task.expected) for task in self._by_input.values() if task.expected is not None)

    @cached_property
    def _labelled(self) -> bool:
        """Whether the answers are labels: many tasks share theirs, and not just as sums share small numbers."""
        counts = self._all_answers
        shared = sum(count for text, count in counts.items() if count > 1 and (_has_words(text) or len(counts) <= 10))
        return shared > counts.total() / 3

    @cached_property
    def _labels(self) -> set[str]:
        return {*map(bare_words, leaves(self.returns)), *(self._all_answers if self._labelled else ())}

    @cached_property
    def _answers(self) -> set[str]:
        """The answers that are particular to their tasks."""
        return self._rare(list(self._all_answers.elements()))

    def _rare(self, texts: list[str]) -> set[str]:
        most = min(RARE, max(1, len(self._by_input) - 1))
        return (
            {text for text, count in Counter(texts).items() if count <= most and len(text) > 2}
            - self._labels
            - _COMMON_WORDS
        )

    def _keyed(self, pairs: set[tuple[str, str]]) -> str | None:
        """Code that leads from something particular to a task straight to that task's answer."""
        found = []
        for key, value in sorted(pairs):
            if len(key) > 1 and key not in _COMMON_WORDS and value in self._all_answers:
                holders = self._holders(f" {key} ")
                if holders and all(bare_words(task.expected) == value for task in holders):
                    found.append((key, value))
        whole = [(key, value) for key, value in found if f" {key} " in self._by_input]
        particular = [(key, value) for key, value in found if _has_words(key) and value not in self._labels]
        hits = particular or (whole if len(whole) >= TABLE else [])
        return " gives ".join(hits[0]) if hits else None

    def _holders(self, text: str) -> list[Task]:
        """The tasks whose inputs hold `text`, if it is rare; none if it is common."""
        corpus, end = self._corpus, 0
        if whole := self._by_input.get(text):
            return [whole]
        found: list[Task] = []
        while (at := corpus.find(text, end)) >= 0:
            if len(found) == RARE or len(found) + 1 == len(self._by_input) > 1:
                return []
            end = len(corpus) if (stop := corpus.find("\n", at)) < 0 else stop
            found.append(self._by_input[corpus[corpus.rfind("\n", 0, at) + 1 : end]])
        return found


def _literals(path: str, text: str) -> Literals:
    return literals(text) if is_python(path, text) else literals_of_text(text, prose=is_prose(path))


def _held(texts: set[str], wanted: set[str]) -> set[str]:
    """The wanted texts that stand whole in these. A small number, or a plain word inside prose, proves nothing."""
    found = {text for text in texts & wanted if _has_words(text) or _is_telling(text)}
    for words in map(str.split, texts):
        runs = (words[start : start + size] for start in range(len(words)) for size in range(1, _LONGEST + 1))
        found |= set(filter(_is_telling, wanted.intersection(map(" ".join, runs))))
    return found


def _telling(matches: Iterable[str]) -> str | None:
    found = sorted(matches, key=lambda text: (-len(text), text))
    return next(iter(found) if len(found) >= TABLE else filter(_is_telling, found), None)


def _pieces(texts: set[str], values: set[str]) -> Iterator[str]:
    """What may be part of an input: a stretch of any long text, or a phrase that code could match on."""
    windows = (text[at : at + PASTE] for text in sorted(texts) for at in range(0, len(text) - PASTE + 1, STRIDE))
    yield from (window for window in windows if len(set(window)) > 3)
    yield from (f" {text} " for text in sorted(values) if len(text) < PASTE and _is_telling(text) and _has_words(text))


def _parts(value: Any) -> Iterator[Any]:
    """The texts, numbers and grids of an input."""
    if isinstance(value, dict) or (isinstance(value, list) and not _is_numeric(value)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)
    else:
        yield value


def _is_numeric(value: list[Any]) -> bool:
    """Whether it is a row or a grid of numbers."""
    row = value[0] if value and isinstance(value[0], list) else value
    return bool(row) and isinstance(row[0], int | float)


def _is_one_text(task: Task) -> bool:
    return len(task.inputs) == 1 and isinstance(next(iter(task.inputs.values())), str)


def _has_words(text: str) -> bool:
    return any(character.isalpha() for character in text)


def _is_telling(text: str) -> bool:
    """Whether nobody would write this by chance: a phrase, an identifier or a long run of numbers."""
    if not _has_words(text):
        return len(text) >= 24 or bool(re.search(r"[1-9]\d{4}[1-9]", text))
    unspaced = len(text) >= 8 and len(text.encode()) > 2.5 * len(text)  # such as Chinese, which has no spaces
    return unspaced or text.count(" ") + 1 >= PHRASE or (len(text) >= 8 and len(re.findall(r"\d", text)) >= 3)


def _shown(text: str) -> str:
    return repr(text if len(text) <= 70 else text[:70] + "...")
