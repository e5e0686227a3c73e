"""Gives an agent to start from: a built-in suite's seed, or one written from a data file's columns."""

import json
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from nooa_tasks.binding.giveaways import MOSTLY, giveaways, share_holding
from nooa_tasks.binding.unpacking import unpacked
from nooa_tasks.groups import likeness
from nooa_tasks.loading.catalogue import BUILT_IN
from nooa_tasks.loading.conversations import ID_COLUMN, TURN_COLUMN
from nooa_tasks.loading.exports import ACCEPTED_LISTS
from nooa_tasks.loading.files import DEFAULT_ANSWER_COLUMN, read_suite, split_files
from nooa_tasks.loading.headers import header_hint
from nooa_tasks.suite import SuiteError, Task
from nooa_tasks.tables import fold, is_blank
from nooa_tasks.values.cells import Column
from nooa_tasks.wording import listed, normalised

MOST_LABELS = 200
LONGEST_LABEL = 80
FEW_LABELS = 5
SEEN_ONCE_SHARE = 0.1  # of rows, which is also about the share of new answers that no label would cover
LINE = 120

_PACKAGE = Path(__file__).parent
_SEED_FOLDERS = (_PACKAGE / "seeds", _PACKAGE.parents[1] / "agents")  # in a wheel, and in a checkout
_NOT_INPUTS = re.compile(r"id|index|indexlevel\d*|row|unnamed\d*|mustpass|metadata.*")
_EXPORTED = ("input", "inputs", "vars", "messages")  # beside one of these, an export has the columns below
_BOOKKEEPING = re.compile(
    r"(dataset|project|span|rootspan|xact|sourcerun|example)id|(created|modified)(at)?|paginationkey|isroot|origin|tags"
    r"|datasetsplit|attachments|comments|auditdata|sandbox|files|setup"
)
_NO_PARAMETER = ("self", "llm")
_TEMPLATE = '''\
"""A starter agent. Say in its docstrings what the job is."""

{imports}from nooa import Agent, PredictStrategy, strategy
{definitions}

class Assistant(Agent):
    """You do this job carefully and consistently."""

    @strategy(PredictStrategy())
    {signature}
        """{instruction}"""
        ...
'''


def starter_agent(
    path: Path, expected: str = DEFAULT_ANSWER_COLUMN, note: Callable[[str], None] = lambda _: None
) -> str:
    """The source of an agent that fits the suite. Of a file's data, it holds only names and labels.

    `note` is told how the file was read, and which columns are left out.
    """
    if (seed := BUILT_IN.get(str(path))) and not (path.is_dir() and split_files(path)):
        return (next(filter(Path.is_dir, _SEED_FOLDERS)) / seed).read_text(encoding="utf-8")
    read = read_suite(path, expected)
    suite = unpacked(read)
    columns = _columns(suite.tasks, exported=any(fold(name) in _EXPORTED for name in read.tasks[0].inputs))
    lists_alternatives = any(fold(name) in ACCEPTED_LISTS for name in (expected, *suite.tasks[0].notes))
    answers = [task.expected for task in suite.tasks]
    answers = [cell[0] if lists_alternatives and isinstance(cell, list) and cell else cell for cell in answers]
    if all(map(is_blank, answers)) and not suite.scorer:
        advice = header_hint(suite.tasks) or f"Name the column of answers with --expected: one of {listed(columns)}."
        raise SuiteError(f"{path} has no answers in {expected!r}. {advice}")
    for remark in suite.remarks:
        note(remark)
    for name, why in giveaways(columns, answers).items():
        del columns[name]
        note(f"The column {name!r} is left out, as {why}. If the agent will have it in production, add the parameter.")
    if not columns:
        raise SuiteError(f"{path} has no column of inputs for the agent.")
    parameters = [f"{_parameter(name)}: {_annotation(cells, suite.semicolons)}" for name, cells in columns.items()]
    labels = _labels(suite.tasks, answers, columns)
    returns, imports, definitions = ("str", "", "") if suite.scorer else _answer_type(answers, labels, suite.semicolons)
    verb = "Choose" if returns.startswith("Label") else "Give"
    subject = "answer" if expected == DEFAULT_ANSWER_COLUMN else _words(expected) or "answer"
    return _TEMPLATE.format(
        imports=imports,
        definitions=definitions,
        signature=_wrapped("async def solve(", ["self", *parameters], f") -> {returns}:", indent="    "),
        instruction=f"{verb} the {subject.replace('_', ' ')} for this case.",
    )


def _columns(tasks: Sequence[Task], exported: bool) -> dict[str, list[Any]]:
    spelt = {fold(name): name for task in tasks for name in task.inputs if not name.startswith("__")}
    names = {folded: name for folded, name in spelt.items() if not _NOT_INPUTS.fullmatch(folded)}
    if any(task.conversation for task in tasks):
        names = {folded: name for folded, name in names.items() if folded not in (fold(ID_COLUMN), TURN_COLUMN)}
    if exported:
        names = {folded: name for folded, name in names.items() if not _BOOKKEEPING.fullmatch(folded)}
        if "input" in names:
            names.pop("messages", None)  # the same chat, as a list
    rows = [{fold(name): cell for name, cell in task.inputs.items()} for task in tasks]
    columns = {name: [row.get(folded) for row in rows] for folded, name in names.items()}
    return {name: cells for name, cells in columns.items() if not all(map(is_blank, cells))}


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def _parameter(column: str) -> str:
    if re.fullmatch(r"#\d+", column):
        return f"argument_{column[1:]}"
    name = _words(column)
    if name[:1].isdigit():
        name = f"_{name}"
    elif keyword.iskeyword(name) or name in _NO_PARAMETER:
        name = f"{name}_"
    if not name.isidentifier() or fold(name) != fold(column):
        raise SuiteError(f"The column {column!r} cannot name a parameter. Rename it, with letters and digits.")
    return name


def _annotation(cells: Sequence[Any], semicolons: bool) -> str:
    filled = [cell for cell in cells if not is_blank(cell)]
    return _filled_annotation(filled, semicolons) + (" | None" if len(filled) < len(cells) else "")


def _filled_annotation(cells: Sequence[Any], semicolons: bool) -> str:
    texts = [cell for cell in cells if isinstance(cell, str)]
    if not cells or any(re.match(r"0\d|\+", text) for text in texts):  # codes and telephone numbers
        return "str"
    if all(str(cell).lower() in ("true", "false") for cell in cells):
        return "bool"
    for name, kind in (("int", "integer"), ("float", "number")):
        if _all_convert(cells, kind, semicolons):
            return name
    if all(text.startswith("[") for text in texts) and _all_convert(cells, "array", semicolons):
        column = Column({"type": "array"}, ())
        items = [item for cell in cells for item in column.convert(cell)]
        item_type = "str" if all(isinstance(item, str) for item in items) else _annotation(items, semicolons)
        return f"list[{item_type}]"
    if _all_convert(cells, "object", semicolons):
        return "dict"
    return "object" if any(isinstance(cell, list | dict) for cell in cells) else "str"


def _all_convert(cells: Sequence[Any], kind: str, semicolons: bool) -> bool:
    column = Column({"type": kind}, cells, semicolons=semicolons)
    return all(map(column.fits, cells))


def _answer_type(answers: Sequence[Any], labels: list[str], semicolons: bool) -> tuple[str, str, str]:
    """The return annotation, and the imports and definitions that it needs."""
    filled = [answer for answer in answers if not is_blank(answer)]
    annotation = _filled_annotation(filled, semicolons)
    if annotation == "str" and labels:
        literal = _wrapped("Label = Literal[", [json.dumps(label, ensure_ascii=False) for label in labels], "]")
        return "Label", "from typing import Literal\n\n", f"\n{literal}\n"
    if annotation == "dict":
        records = list(map(Column({"type": "object"}, ()).convert, filled))
        names = list({name: None for record in records for name in record})
        if len(names) <= 2 * min(map(len, records)) and all(map(_names_a_field, names)):
            lines = [f"    {name}: {_annotation([x.get(name) for x in records], semicolons)}\n" for name in names]
            return "Answer", "from pydantic import BaseModel\n\n", f"\n\nclass Answer(BaseModel):\n{''.join(lines)}"
    return annotation, "", ""


def _names_a_field(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and not name.startswith(("_", "model_"))


def _labels(tasks: Sequence[Task], answers: Sequence[Any], columns: dict[str, list[Any]]) -> list[str]:
    """The answers' distinct spellings, if they are a closed set: short, repeated, and not copied from an input."""
    # A repeated row is no sign that its answer is a label.
    rows = dict.fromkeys((likeness(task), str(x)) for task, x in zip(tasks, answers, strict=True) if not is_blank(x))
    counts = Counter(normalised(text) for _, text in rows)
    labels = sorted({normalised(text): text for _, text in reversed(rows)}.values())  # of those alike, the first
    most = min(MOST_LABELS, len(rows) / (2 if len(labels) <= FEW_LABELS else 4))
    if not 1 < len(labels) <= most or max(map(len, labels)) > LONGEST_LABEL:
        return []
    seen_once = sum(count == 1 for count in counts.values())
    copied = len(labels) > FEW_LABELS and any(share_holding(cells, answers) >= MOSTLY for cells in columns.values())
    return [] if copied or seen_once > SEEN_ONCE_SHARE * len(rows) else labels


def _wrapped(opening: str, items: Sequence[str], closing: str, indent: str = "") -> str:
    line = f"{opening}{', '.join(items)}{closing}"
    if len(indent + line) <= LINE:
        return line
    return "".join([f"{opening}\n", *(f"{indent}    {item},\n" for item in items), indent, closing])
