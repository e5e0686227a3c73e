"""The searchable object that a hotpotqa agent is given. Its code is sent to the worker, so it stands alone."""

import math
import re
from collections import Counter

_SATURATION, _LENGTH_WEIGHT = 1.5, 0.75  # BM25's usual k1 and b


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


class Corpus:
    """Wikipedia paragraphs, one for each title."""

    def __init__(self, paragraphs: dict[str, str]) -> None:
        self._paragraphs = paragraphs
        self._counts = {title: Counter(_words(f"{title} {title} {text}")) for title, text in paragraphs.items()}
        self._usual_length = sum(counts.total() for counts in self._counts.values()) / len(paragraphs)

    def __len__(self) -> int:
        return len(self._paragraphs)

    def __repr__(self) -> str:
        return f"Corpus({len(self)} paragraphs)"

    def search(self, query: str, k: int = 5) -> list[dict[str, str]]:
        """The `k` paragraphs that best match the query's words, each with its `title` and `text`."""
        scores: dict[str, float] = {}
        for word in dict.fromkeys(_words(query)):
            holders = {title: counts for title, counts in self._counts.items() if word in counts}
            rarity = math.log(1 + (len(self) - len(holders) + 0.5) / (len(holders) + 0.5))
            for title, counts in holders.items():
                damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * counts.total() / self._usual_length)
                scores[title] = scores.get(title, 0.0) + rarity * counts[word] / (counts[word] + damping)
        best = sorted(scores, key=lambda title: -scores[title])[:k]
        return [{"title": title, "text": self._paragraphs[title]} for title in best]

    def read(self, title: str) -> str:
        """The paragraph with exactly this title. Raises KeyError if there is none."""
        return self._paragraphs[title]
