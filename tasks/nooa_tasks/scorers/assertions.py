"""promptfoo's assertions, which say what an answer must hold instead of giving one."""

import contextlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from nooa_tasks.scorers.matching import CORRECT
from nooa_tasks.suite import Score, SuiteError, Task
from nooa_tasks.tables import fold, is_blank
from nooa_tasks.tables.nested import opened
from nooa_tasks.wording import shown

NOTE = "assertions"

_TYPES = (
    r"equals|regex|starts-with|i?contains(?:-[a-z]+)?|is-[a-z-]+|javascript|fn|eval|python|ruby|webhook|file|grade"
    r"|llm-rubric|g-eval|pi|factuality|model-graded-[a-z]+|answer-relevance|context-[a-z]+|conversation-relevance"
    r"|similar|classifier|moderation|guardrails|bleu|gleu|meteor|rouge-[nls]|levenshtein|perplexity(?:-score)?|cost"
    r"|latency|finish-reason|word-count|tool-call-f1|skill-used|trajectory|trace-[a-z-]+|select-best|max-score"
)
_WRITTEN = re.compile(rf"((?:not-)?(?:{_TYPES}))(?:\([\d.]+\))?(?::(.*))?", re.DOTALL)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


class Assertion(NamedTuple):
    kind: str
    value: Any


def is_assertion_column(name: str) -> bool:
    return name.startswith("__") and fold(name).rstrip("0123456789") == "expected"


def looks_like_one(cell: Any) -> bool:
    return isinstance(cell, str) and _parsed(cell).kind.removeprefix("not-") in _CHECKS.keys() - {"equals"}


def assertions_in(cells: Mapping[str, Any]) -> list[Assertion]:
    """Those in a row's `__expected`, `__expected1` and so on, or in the `assert` list of a JSON test."""
    written = [cells[name] for name in sorted(filter(is_assertion_column, cells), key=fold)]
    found = [_parsed(str(cell)) for cell in written if not is_blank(cell)]
    if isinstance(listing := opened(cells.get("assert")), list):
        found += [_described(item) for item in listing if isinstance(item, dict)]
    variables = cells["vars"] if isinstance(cells.get("vars"), dict) else cells

    def filled(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(filled, value))
        return _VARIABLE.sub(lambda name: str(variables.get(name[1], name[0])), value) if type(value) is str else value

    return [Assertion(kind, filled(value)) for kind, value in found]


def assertions(task: Task, answer: Any) -> Score:
    """The share of the row's assertions that hold."""
    output = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    wanted = task.notes[NOTE]
    broken = [
        f"{kind} {shown(value)}" if value else kind
        for kind, value in wanted
        if _CHECKS[kind.removeprefix("not-")](output, value) == kind.startswith("not-")
    ]
    return Score(1 - len(broken) / len(wanted), f"Fails {', '.join(broken)}: {shown(answer)}.") if broken else CORRECT


def require_runnable(tasks: Sequence[Task]) -> None:
    for task in tasks:
        if not task.notes.get(NOTE):
            raise SuiteError(f"{task.where} has no assertion. Add one, or remove the row.")
        for kind, value in task.notes[NOTE]:
            if why := _why_not(kind.removeprefix("not-"), value):
                raise SuiteError(
                    f"{task.where}: the assertion {kind} cannot be run, as {why}. Rewrite it, use --rubric for"
                    f" a judge, or give a --scorer of your own, which finds it in task.notes[{NOTE!r}]."
                )


def _why_not(kind: str, value: Any) -> str:
    if kind not in _CHECKS:
        return f"only {', '.join(_CHECKS)} and their not- forms can"
    if kind.endswith("json"):
        return "it has a schema" if value else ""
    if is_blank(value):
        return "it has no value"
    if re.search(r"^file://|\{\{.*\}\}|\{%", str(value)):
        return f"{shown(value)} names a file or is a template"
    try:
        re.compile(str(value) if kind == "regex" else "")
    except re.error as error:
        return f"Python cannot read its pattern ({error})"
    return ""


def _parsed(cell: str) -> Assertion:
    written = _WRITTEN.fullmatch(cell)
    if not written or (written[2] is None and "-" not in cell):  # a lone word such as "cost" is a label
        return Assertion("equals", cell)
    return Assertion(written[1], (written[2] or "").strip())


def _described(item: dict[str, Any]) -> Assertion:
    return Assertion(f"{item.get('type')}{' with a transform' if item.get('transform') else ''}", item.get("value"))


def _parts(value: Any) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else [x.strip() for x in str(value).split(",") if x.strip()]


def _json_in(output: str, *, whole: bool) -> list[Any]:
    """The JSON value that the output is or, without `whole`, the first object or list in it."""
    for start in [0] if whole else (found.start() for found in re.finditer(r"[{\[]", output)):
        with contextlib.suppress(ValueError, RecursionError):
            return [json.loads(output) if whole else json.JSONDecoder().raw_decode(output, start)[0]]
    return []


_CHECKS: dict[str, Callable[[str, Any], bool]] = {
    "equals": lambda output, value: output == str(value) or _json_in(output, whole=True) == [value],
    "contains": lambda output, value: str(value) in output,
    "icontains": lambda output, value: str(value).lower() in output.lower(),
    "contains-all": lambda output, value: all(part in output for part in _parts(value)),
    "contains-any": lambda output, value: any(part in output for part in _parts(value)),
    "icontains-all": lambda output, value: all(part.lower() in output.lower() for part in _parts(value)),
    "icontains-any": lambda output, value: any(part.lower() in output.lower() for part in _parts(value)),
    "starts-with": lambda output, value: output.startswith(str(value)),
    "regex": lambda output, value: bool(re.search(str(value), output)),
    "is-json": lambda output, _: bool(_json_in(output, whole=True)),
    "contains-json": lambda output, _: bool(_json_in(output, whole=False)),
}
