"""The labelled examples that a rewrite may ship, and how well they would answer by themselves."""

import json
import posixpath
from collections import Counter
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

from nooa.recipes.neighbours import ANSWER, Examples, read_rows, unanimous, voted
from nooa_opt.operators.base import Situation
from nooa_opt.operators.exemplars import comes_in_kinds, example_pool
from nooa_opt.operators.sites import Site
from nooa_opt.rewrite.edits.restructuring import with_definitions
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rollout.sandbox.edited import MAX_FILE_BYTES
from nooa_opt.rollout.sandbox.secrets import secrets_in
from nooa_opt.shipped import SUFFIX, examples_named_in
from nooa_opt.tree import ENTRY, Tree

FEWEST_ROWS, MOST_ROWS = 24, 3000
LEFT_OUT_EVERY, MOST_LEFT_OUT = 6, 48  # groups of tasks, on which a reflector can still be shown failures
AGREEING = (3, 2)
_SAMPLE = 120


class Forecast(NamedTuple):
    """From asking the other rows about each row of a sample. It takes no model."""

    in_kinds: bool
    commonest: float  # the score of always giving the commonest answer
    likeliest: float
    agreed: dict[int, tuple[float, float]]  # how often so many neighbours agree, and how often they are then right

    @property
    def is_telling(self) -> bool:
        """Whether like inputs have like answers."""
        return self.in_kinds and self.likeliest > self.commonest + 0.15 * (1 - self.commonest)


def data_name(situation: Situation) -> str | None:
    """The file that the parent has, or may add. None if no file may lie beside the agent."""
    if not situation.has_recipes:
        return None
    project = situation.scope().project
    stem = posixpath.basename(project.entry).removesuffix(".py")
    names = [*examples_named_in(situation.parent.source), stem + SUFFIX, f"{stem}-2{SUFFIX}"]
    return next((x for x in names if not project.refusal(_path_of(situation, x), situation.parent.tree)), None)


def data_text(situation: Situation) -> str:
    """What that file holds or would hold. It is empty if there is too little."""
    name = data_name(situation)
    return situation.parent.files.get(_path_of(situation, name)) or _new_text(situation) if name else ""


def with_named_data(situation: Situation, tree: Tree) -> Tree:
    """The tree with the data file, if its source has come to name that."""
    name = data_name(situation)
    text = data_text(situation) if name in examples_named_in(tree.source) else ""
    return tree | {_path_of(situation, name): text} if name and text and _path_of(situation, name) not in tree else tree


def with_index(situation: Situation, site: Site, source: str, count: int | None = None) -> tuple[str, str]:
    """`source` with a constant that holds the examples, and that constant's name."""
    assert site.path == ENTRY
    if name := index_in(source):
        return source, name
    name, shown = site.free_name("EXAMPLES"), f", count={count}" if count else ""
    line = f"{name} = Examples(Path(__file__).with_name({json.dumps(data_name(situation))}){shown})"
    return with_definitions(source, line), name


def index_in(source: str) -> str | None:
    constants = ((name, x) for name, x in read.outline(source).items() if isinstance(x.node, read.Assignment))
    return next((name for name, x in constants if name.isidentifier() and examples_named_in(x.text)), None)


@lru_cache(maxsize=8)
def forecast(text: str) -> Forecast:
    index = Examples(read_rows(text.removeprefix(read.BOM), "The examples"))
    sample = index.rows[:: -(-len(index.rows) // _SAMPLE)]
    commonest = max(Counter(repr(row.result) for row in index.rows).values()) / len(index.rows)
    if not comes_in_kinds(index.rows):
        return Forecast(False, commonest, 0.0, {})
    trials = [(row, [x for x in index.ranked(row.kwargs, 12) if x[1].kwargs != row.kwargs]) for row in sample]
    agreed = {}
    for count in AGREEING:
        marks = [answer == row.result for row, near in trials if (answer := unanimous(near, count)) is not None]
        agreed[count] = len(marks) / len(sample), fmean(marks or [0])
    return Forecast(True, commonest, fmean(bool(near) and voted(near) == row.result for row, near in trials), agreed)


def _path_of(situation: Situation, name: str) -> str:
    return posixpath.join(posixpath.dirname(situation.scope().project.entry), name)


def _new_text(situation: Situation) -> str:
    pool, tasks = example_pool(situation, MOST_ROWS, labels_only=True), situation.tasks
    groups = list(dict.fromkeys(tasks[name].group or name for name in pool))
    left_out = {x.group or x.id for x in tasks.values() if x.must_pass}
    left_out.update(groups[::LEFT_OUT_EVERY][:MOST_LEFT_OUT] if situation.models.reflector else ())
    lines, size = [], 0
    for name, example in pool.items():
        line = json.dumps(example.kwargs | {ANSWER: example.result}, ensure_ascii=False) + "\n"
        if (tasks[name].group or name) not in left_out and ANSWER not in example.kwargs and _is_fit_to_ship(line):
            size += len(line.encode())
            lines += [line] * (size <= MAX_FILE_BYTES)
    return "".join(lines) if len(lines) >= FEWEST_ROWS else ""


@lru_cache(maxsize=MOST_ROWS)
def _is_fit_to_ship(line: str) -> bool:
    return line[:-1].isprintable() and not secrets_in(SUFFIX, line, ())
