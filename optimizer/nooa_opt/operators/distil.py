"""Makes an agent cheaper: work that the model repeats becomes code, and text and turns that buy nothing go."""

import ast
from collections import Counter
from functools import lru_cache
from statistics import fmean
from typing import Any

from nooa.common.text import CHARS_PER_TOKEN
from nooa.prompting.examples import split_examples
from nooa_opt.messages import cells
from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import is_predict, model_driven, passed_over, tries
from nooa_opt.operators.reflector import consult
from nooa_opt.operators.traces import cut, quoted_traces
from nooa_opt.records import Proposal, Rejection, Rollout
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.trees.kinds import is_prose, python_files

SHOWN = 2
SURVEYED = 12  # traces searched for repeated cells
SHORTEST_CELL = 30  # characters; less is hardly more than `return_result(x)`
TRIES = 2  # on one parent
LOSSES = 3  # on one lineage
TEXT_SHARE = 0.3
TEXT_TOKENS = 200


class Distil:
    name, goal = "distil", "cost"

    def applies(self, situation: Situation) -> bool:
        if not situation.models.reflector or tries(situation, self.name) >= TRIES:
            return False
        losses = sum(child.operator == self.name for child in passed_over(situation))
        return losses < LOSSES and bool(_wastes(situation))

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        parent, solved = situation.parent, _solved(situation)
        solved.sort(key=lambda rollout: (rollout.candidate != parent.id, rollout.task not in parent.shown))
        repeated = _repeated_cells(situation, solved[:SURVEYED])
        fields: dict[str, Any] = {"wastes": _wastes(situation), "calls": fmean(x.calls for x in solved)}
        fields["tokens"] = fmean(rollout.tokens for rollout in solved)

        def evidence(room: int, source: str) -> dict[str, Any]:
            traces = quoted_traces(situation, source, solved[:SHOWN], room * 3 // 4)
            return fields | {"traces": traces, "repeated": [(cut(code, room // 12), n) for code, n in repeated]}

        shown = frozenset(rollout.task for rollout in solved[:SHOWN])
        start = Proposal(parent.source, "Do the same work for less.", (parent.id,), shown, "cost")
        return await consult(situation, self.name, start, evidence)


def _solved(situation: Situation) -> list[Rollout]:
    """Work that is worth keeping. Where scores are partial, that is the better half."""
    scores = sorted(rollout.score for rollout in situation.record.values())
    bar = scores[len(scores) // 2] if scores else 0
    return [x for x in situation.record.values() if x.calls and x.score >= bar and x.score > 0]


def _wastes(situation: Situation) -> list[str]:
    """The savings that the parent's figures point to and the scope allows. They are worded in prompts/distil.md."""
    solved, scope, settings = _solved(situation), situation.scope(), situation.settings
    sources = python_files(situation.parent.tree, holding="...").values()
    methods = [method for source in sources for method in _instructions(source)[0]]
    if len(solved) < SHOWN or not methods:
        return []
    calls, tokens = fmean(x.calls for x in solved), fmean(x.tokens for x in solved)
    written = sum(_instructions(source)[1] for source in sources)
    written += sum(len(text) for path, text in situation.parent.files.items() if is_prose(path))
    text = written / CHARS_PER_TOKEN * calls / len(methods)
    code = "helper" in scope.surfaces
    numeric = (read.called(x.returns) in ("int", "float", "Decimal") for x in methods if x.returns)
    found = {
        "asked": situation.goal == "cost" and bool(settings.goal or settings.max_cost or settings.max_latency),
        "turns": code and calls >= 1.5 and not all(map(is_predict, methods)),
        "exact": code and any(numeric),
        "calls": code and calls >= 2 and (calls > len(methods) or not situation.failures),
        "text": "docstring" in scope.surfaces and text >= max(TEXT_TOKENS, TEXT_SHARE * tokens),
    }
    return [name for name, present in found.items() if present]


@lru_cache(maxsize=1024)
def _instructions(source: str) -> tuple[list[read.Function], int]:
    """The model's methods, and the length of their instructions. Examples are left to the operator that prunes them."""
    methods = list(model_driven(source).values())
    nodes = [x.node for x in read.outline(source).values() if isinstance(x.node, ast.ClassDef)]
    texts = [split_examples(ast.get_docstring(x) or "", x.name)[0] for x in (*nodes, *methods)]
    return methods, sum(map(len, texts))


def _repeated_cells(situation: Situation, rollouts: list[Rollout]) -> list[tuple[str, int]]:
    """Cells written for several tasks alike, and so about none of them, with how many tasks."""
    counts: Counter[str] = Counter()
    for rollout in rollouts:
        written = [code for exchange in situation.trace(rollout).exchanges for code in cells(exchange.reply)]
        counts.update(sorted({ast.unparse(read.parse(code)) for code in written if not read.syntax_error(code)}))
    return [(code, count) for code, count in counts.most_common() if count > 1 and len(code) >= SHORTEST_CELL][:3]
