"""Groups failures by how alike their feedback is, so that each proposal goes after a common cause."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nooa_opt.records import Rollout

ALIKE = 0.7
MOST_FAILURES = 150
FEEDBACK_CHARACTERS = 600
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Cause:
    tasks: tuple[str, ...]
    promise: float  # its number of failures, less for each time that it has been tried
    alike: bool = True


def find_causes(failures: Sequence[Rollout], tries: Mapping[str, float]) -> list[Cause]:
    """The groups of failures, most promising first. `tries` counts, by task, the attempts that did not help."""
    failures = failures[-MOST_FAILURES:]
    groups: list[tuple[dict[str, float], list[str]]] = []
    for failure, vector in zip(failures, _vectors(failures), strict=True):
        home = next((tasks for centre, tasks in groups if _cosine(vector, centre) >= ALIKE), None)
        if home is None:
            groups.append((vector, [failure.task]))
        else:
            home.append(failure.task)
    causes = [Cause(tuple(tasks), len(tasks) / (1 + sum(tries.get(task, 0) for task in tasks))) for _, tasks in groups]
    return sorted(causes, key=lambda cause: -cause.promise)


def _vectors(failures: Sequence[Rollout]) -> list[dict[str, float]]:
    """Unit tf-idf vectors. A word in one failure alone names its task rather than its cause, and is left out."""
    words = [set(_WORD.findall(_gist(failure))) for failure in failures]
    counts = Counter(word for some in words for word in some)
    vectors = []
    for some in words:
        weights = {word: math.log(len(failures) / counts[word]) for word in some if 1 < counts[word] < len(failures)}
        length = math.hypot(*weights.values())
        vectors.append({word: weight / length for word, weight in weights.items()})
    return vectors


def _gist(failure: Rollout) -> str:
    """A scorer says what is wrong on its first line, and a traceback on its last."""
    lines = failure.feedback.strip().lower().splitlines() or [""]
    return lines[-1 if failure.crashed else 0][:FEEDBACK_CHARACTERS]


def _cosine(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    return sum(one[word] * other[word] for word in one.keys() & other.keys())
