"""Chooses the files that a prompt shows beside the agent's own: the most relevant whole, and the rest by name."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass

from nooa_opt.messages import said
from nooa_opt.operators.base import Situation
from nooa_opt.rewrite.trees.kinds import language_of, telling_lines
from nooa_opt.rewrite.trees.links import Links
from nooa_opt.shipped import is_examples
from nooa_opt.tree import Tree

MOST_LISTED = 60
SURVEYED = 8  # traces
FAR = 3  # imports away, for a file that none leads to
HEADING = 40  # characters around each file


@dataclass(frozen=True)
class SourceFile:
    path: str
    text: str
    editable: bool

    @property
    def size(self) -> int:
        return len(self.text) + len(self.path) + HEADING

    @property
    def label(self) -> str:
        """What follows the fence, as a reply should write it."""
        plain = self.path if "." in self.path or "/" in self.path else f"./{self.path}"
        return f"{language_of(self.path)} " + (f'"{plain}"' if " " in plain else plain)


@dataclass(frozen=True)
class Sources:
    whole: tuple[SourceFile, ...] = ()
    listed: tuple[SourceFile, ...] = ()
    unlisted: int = 0

    @property
    def size(self) -> int:
        return sum(file.size for file in self.whole)


def other_files(situation: Situation, tree: Tree, room: int, first: Collection[str] = ()) -> Sources:
    """`room` is in characters. The files in `first` are the ones that the request is about."""
    readable = situation.scope().project.readable
    texts = {path: text for path, text in {**readable, **tree.files}.items() if not is_examples(path)}
    files = {path: SourceFile(path, text, path in tree) for path, text in texts.items() if text.strip()}
    whole, rest = [], []
    for path in _by_relevance(situation, tree, files, first) if files else ():
        if files[path].size <= room:
            room -= files[path].size
            whole.append(files[path])
        else:
            rest.append(files[path])
    whole.sort(key=lambda file: (not file.editable, file.path))  # a steady order lets providers cache the prompt
    return Sources(tuple(whole), tuple(rest[:MOST_LISTED]), len(rest[MOST_LISTED:]))


def _by_relevance(situation: Situation, tree: Tree, files: dict[str, SourceFile], first: Collection[str]) -> list[str]:
    """Ties are broken at random, so that later proposals read other files."""
    scope = situation.scope()
    project, evidence = scope.project, _evidence(situation)
    lines, words = telling_lines(evidence), set(re.findall(r"\w+", evidence))
    distances = Links(project.visible(tree), project.entry).distances()
    wanted, changed = {*first, *scope.chosen_files}, tree.files_since(project.seed)

    def in_traces(file: SourceFile) -> bool:
        defined = re.findall(r"(?m)^(?:class|def|async def) (\w*[A-Z_]\w*)", file.text)
        return file.path in evidence or bool(words.intersection(defined) or lines & telling_lines(file.text))

    def rank(path: str) -> tuple[bool, bool, int, bool, float]:
        folder = posixpath.basename(posixpath.dirname(path))
        named = path not in distances and not path.endswith(".py") and bool(folder) and folder in tree.source
        distance = 1 if named else distances.get(path, FAR)
        touched = path in changed or in_traces(files[path])
        return path not in wanted, not touched, distance, path not in tree, situation.random.random()

    return sorted(files, key=rank)


def _evidence(situation: Situation) -> str:
    """All that some of the parent's rollouts said, read and called. Failures come first."""
    texts = []
    for rollout in [*situation.failures, *situation.record.values()][:SURVEYED]:
        trace = situation.trace(rollout)
        texts += [rollout.feedback, *trace.tools_used]
        for exchange in trace.exchanges:
            texts += [exchange.caller, *map(said, [*exchange.messages, exchange.reply])]
    return "\n".join(texts)
