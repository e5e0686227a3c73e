"""Finds the settings of a file that can be tuned without a model."""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from nooa_opt.errors import BadInput
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.clients import client_of
from nooa_opt.rewrite.syntax.surfaces import Surface
from nooa_opt.tree import ENTRY, qualified

STEPS = 20  # of a marked range
_NUMBER = r"-?\d+(?:\.\d+)?"
_FRACTIONS = {"temperature": (0.0, 0.3, 0.7, 1.0), "top_p": (0.5, 0.8, 0.95, 1.0)}
_STRATEGY_LIMITS = {"max_iterations", "max_retries", "max_tokens", *_FRACTIONS}
_PREVIEW_LIMITS = {"max_string", "max_length", "max_depth"}
# The calls whose numbers are knobs, where the file gives them.
_CALLS: dict[str, tuple[Surface, set[str]]] = {
    "PredictConfig": ("strategy", _STRATEGY_LIMITS),
    "CodeActConfig": ("strategy", _STRATEGY_LIMITS),
    "get_llm_client": ("model", {"max_tokens", *_FRACTIONS}),
    "FormatConfig": ("context", _PREVIEW_LIMITS),
    "spec": ("context", _PREVIEW_LIMITS),
    "CaptureConfig": ("context", {"max_stdout", "max_error"}),
    "TokenBudgetConfig": ("context", {"max_tokens", "preserve_recent"}),
}
_DATA = {"str", "int", "float", "bool", "list", "dict", "tuple", "set", "Literal", "Optional", "Annotated", "Field"}
_DEFAULT_TURNS, _TURNS = 50, (2, 3, 5, 8, 12, 20, 50)
_DEFAULT_OUTPUT, _OUTPUTS = 50_000, (1000, 3000, 10_000, 50_000)


@dataclass(frozen=True, eq=False)
class Knob:
    symbol: str
    setting: str  # "strategy", "llm", "value" for a marked constant, or such as "CodeActConfig.max_iterations"
    surface: Surface
    value: Any
    choices: tuple[Any, ...]  # ascending, if they are numbers
    kind: Literal["written", "default"] = "written"  # whether the file states it
    file: str = ENTRY

    @property
    def name(self) -> str:
        symbol = qualified(self.file, self.symbol)
        return symbol if self.setting == "value" else f"{self.setting.rpartition('.')[2]} of {symbol}"


def find_knobs(source: str, models: Sequence[str]) -> list[Knob]:
    found: dict[str, Knob] = {}
    for symbol in read.outline(source).values():
        for knob in (*_marked(symbol), *_written(symbol), *_of_method(source, symbol, models)):
            found.setdefault(knob.name, knob)
    return list(found.values())


def _marked(symbol: read.Symbol) -> Iterator[Knob]:
    if not (mark := symbol.marked("tune")):
        return
    try:
        value = ast.literal_eval(getattr(symbol.node, "value", symbol.node))
        choices = _choices(value, mark[1].strip())
    except (ValueError, SyntaxError, TypeError) as error:
        raise BadInput(
            f"Line {symbol.line}: `# nooa-opt: tune` must mark a constant with a literal value, and give a number's "
            'range such as `1..10` or choices such as `["short", "long"]`.'
        ) from error
    yield Knob(symbol.name, "value", "helper", value, choices)


def _choices(value: Any, given: str) -> tuple[Any, ...]:
    if ends := re.fullmatch(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})", given):
        if type(value) not in (int, float):
            raise TypeError("a range is for a number")
        low, high = sorted(map(float, ends.groups()))
        points = [low + (high - low) * step / STEPS for step in range(STEPS + 1)]
        return _rounded(points, whole=isinstance(value, int) and "." not in ends[1] + ends[2])
    if given:
        return tuple(ast.literal_eval(f"[{given.removeprefix('[').removesuffix(']')}]" if given[0] != "(" else given))
    return (False, True) if isinstance(value, bool) else _around(value)


def _around(value: float) -> tuple[float, ...]:
    """From a quarter of a number to four times it."""
    points = [value * factor for factor in (0.25, 0.5, 1, 2, 4)]
    if isinstance(value, int):  # none may round to 0, which often switches a thing off
        return _rounded([min(point, -1) if value < 0 else max(point, 1) for point in points], whole=True)
    return _rounded(points, whole=False)


def _rounded(points: list[float], *, whole: bool) -> tuple[float, ...]:
    """Ascending and distinct. Fractions have six decimals, or more where all of them are small."""
    largest = max(map(abs, points))
    decimals = 6 - math.ceil(math.log10(largest)) if 0 < largest < 1 else 6
    return tuple(sorted({round(point) if whole else round(point, decimals) for point in points}))


def _written(symbol: read.Symbol) -> Iterator[Knob]:
    node = symbol.node
    parts = [*node.keywords, *node.decorator_list] if isinstance(node, ast.ClassDef) else [node]
    for call in (x for part in parts for x in ast.walk(part) if isinstance(x, ast.Call) and read.called(x) in _CALLS):
        surface, keywords = _CALLS[read.called(call)]
        for keyword in call.keywords:
            value = getattr(keyword.value, "value", None)
            if keyword.arg in keywords and type(value) in (int, float):
                choices = _FRACTIONS.get(keyword.arg) or _around(value)  # type: ignore[arg-type]
                yield Knob(symbol.name, f"{read.called(call)}.{keyword.arg}", surface, value, choices)


def _of_method(source: str, symbol: read.Symbol, models: Sequence[str]) -> Iterator[Knob]:
    node, name = symbol.node, symbol.name
    if not (read.is_model_driven(node) and read.is_method(node) and isinstance(node, ast.AsyncFunctionDef)):
        return
    call = read.decorator(node, "strategy") or _plain("strategy")
    if not isinstance(call, ast.Call):
        return
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    swappable = len(models) > 1 and client_of(source, name)
    if swappable and (model := model_behind(source, keywords["llm"]) if "llm" in keywords else models[0]):
        yield Knob(name, "llm", "model", model, tuple(models))
    given = call.args[0] if call.args else None if "strategy_instance" in keywords else _plain("CodeActStrategy")
    if not isinstance(given, ast.Call) or read.called(given) not in ("PredictStrategy", "CodeActStrategy"):
        return
    settings = {x.arg for x in ast.walk(given) if isinstance(x, ast.keyword)} - {"config"}
    configs = [*given.args, *(keyword.value for keyword in given.keywords)]
    inline = all(isinstance(config, ast.Call) for config in configs)
    # Predict would ignore conditions, and code before the dots.
    if inline and settings <= _STRATEGY_LIMITS and len(read.code_of(node)) == 1 and _is_data(source, node.returns):
        yield Knob(name, "strategy", "strategy", read.called(given), ("PredictStrategy", "CodeActStrategy"))
    if read.called(given) == "CodeActStrategy":
        if inline and "max_iterations" not in settings:
            yield Knob(name, "CodeActConfig.max_iterations", "strategy", _DEFAULT_TURNS, _TURNS, "default")
        if "TruncationConfig" not in source:
            yield Knob(name, "CaptureConfig.max_stdout", "context", _DEFAULT_OUTPUT, _OUTPUTS, "default")


def _is_data(source: str, annotation: ast.expr | None) -> bool:
    """Whether a result of this type can come as JSON, unlike a function or a DataFrame."""
    if annotation is None or ast.unparse(annotation) == "None":
        return False
    return all(name in _DATA or name in read.outline(source) for name in read.names_in(annotation))


def _plain(name: str) -> ast.Call:
    return ast.Call(ast.Name(name), [], [])


def model_behind(source: str, client: ast.AST | None) -> str | None:
    """The model behind `get_llm_client("name")`, or behind a constant that holds that."""
    if isinstance(client, ast.Name) and client.id in read.outline(source):
        client = getattr(read.outline(source)[client.id].node, "value", None)
    match client:
        case ast.Call(args=[ast.Constant(value=str(model)), *_]) if read.called(client) == "get_llm_client":
            return model
    return None
