"""Writes the model that a run measured in place of the one that a file names."""

import ast
import json
from collections.abc import Iterable, Iterator, Sequence

from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.clients import clients_in, provider_of, settings_for

_GETTERS = ("getenv", "environ.get")
_Place = tuple[int, int]  # a line, and a byte in it


def other_models(source: str, models: Sequence[str]) -> list[str]:
    """The models that the file's clients name, beside these, and that `with_model` can replace."""
    return list(dict.fromkeys(str(name.value) for _, name in _named(source) if name.value not in models))


def idle_models(source: str) -> set[str]:
    """Those that only functions name which nothing else in the file uses."""
    module = read.parse(source)
    used = read.names_in(module)
    idle = [x for x in module.body if isinstance(x, read.Function) and x.name not in used]
    places = [(name.value, any(_start(x) <= _start(client) < _end(x) for x in idle)) for client, name in _named(source)]
    return {str(model) for model, _ in places} - {str(model) for model, is_idle in places if not is_idle}


def with_constant(source: str, old: str, new: str, users: Iterable[str]) -> str:
    """Replaces the model in a constant that a client in one of the `users` names, unless its key would have to go."""
    for client in (client for text in users for client in clients_in(text)):
        name = _model_argument(client)
        symbol = read.outline(source).get(read.called(name)) if isinstance(name, ast.Name | ast.Attribute) else None
        literal = symbol and _literal(source, getattr(symbol.node, "value", None), set())
        if literal and literal.value == old and not any(_idle_keys(client, old, new)):
            return _with_literal(source, literal, new)
    return source


def with_model(source: str, models: Sequence[str]) -> str:
    """A client of any model but these gets the first. Its settings stay, but for a key of another provider."""
    while found := [(client, name) for client, name in _named(source) if name.value not in models]:
        spans = (span for client, name in found for span in _idle_keys(client, str(name.value), models[0]))
        name = found[0][1]
        if span := next(spans, None):
            shorter = _replaced(source, *span, "")
            # The span may hold a bracket that closes the argument before it.
            source = _replaced(source, *span, ")") if read.syntax_error(shorter) else shorter
        else:
            source = _with_literal(source, name, models[0])
    return source


def _named(source: str) -> Iterator[tuple[ast.Call, ast.Constant]]:
    """Each client, with the literal that names its model. An alias is no model's name."""
    if "register_alias" in source or read.needs_later_python(source):
        return
    for client in clients_in(source):
        if literal := _literal(source, _model_argument(client), _locals_around(source, client)):
            yield client, literal


def _model_argument(client: ast.Call) -> ast.expr | None:
    return next(iter([*client.args[:1], *(x.value for x in client.keywords if x.arg in ("name", "model"))]), None)


def _with_literal(source: str, old: ast.Constant, new: str) -> str:
    single = (ast.get_source_segment(source.removeprefix(read.BOM), old) or "").endswith("'")
    return _replaced(source, _start(old), _end(old), repr(new) if single else json.dumps(new, ensure_ascii=False))


def _locals_around(source: str, client: ast.Call) -> set[str]:
    functions = (x for x in ast.walk(read.parse(source)) if isinstance(x, read.Function))
    nodes = [node for x in functions if _start(x) <= _start(client) < _end(x) for node in ast.walk(x)]
    assigned = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    return assigned | {x.arg for x in nodes if isinstance(x, ast.arg)}


def _literal(source: str, node: ast.expr | None, hidden: set[str]) -> ast.Constant | None:
    """It may stand in a constant, or be the default of an environment variable."""
    for _ in range(8):  # a constant may name itself
        match node:
            case ast.Constant(value=str()):
                return node
            case ast.Name(id=name) if name in read.outline(source) and name not in hidden:
                node = getattr(read.outline(source)[name].node, "value", None)
            case ast.Call(args=[_, default]) if ast.unparse(node.func).endswith(_GETTERS):
                node = default
            case ast.BoolOp(op=ast.Or(), values=[*_, default]):
                node = default
    return None


def _idle_keys(client: ast.Call, old: str, new: str) -> Iterator[tuple[_Place, _Place]]:
    """Where each keyword stands that belongs to the old provider, with one of its commas."""
    kept = settings_for(client, _with_provider(old), _with_provider(new))
    arguments: list[ast.expr | ast.keyword] = [*client.args, *client.keywords]
    for place, keyword in enumerate(arguments):
        if isinstance(keyword, ast.keyword) and keyword not in kept and keyword.arg not in ("name", "model"):
            is_last = keyword is arguments[-1]
            yield (
                (_end(arguments[place - 1]), _end(keyword))
                if is_last
                else (_start(keyword), _start(arguments[place + 1]))
            )


def _with_provider(model: str) -> str:
    guess = next((x for start, x in (("claude", "anthropic"), ("local", "local")) if model.startswith(start)), "openai")
    return model if provider_of(model) else f"{guess}/{model}"


def _start(node: ast.expr | ast.stmt | ast.keyword) -> _Place:
    return node.lineno, node.col_offset


def _end(node: ast.expr | ast.stmt | ast.keyword) -> _Place:
    return node.end_lineno or 0, node.end_col_offset or 0


def _replaced(source: str, start: _Place, end: _Place, text: str) -> str:
    bom = read.BOM if source.startswith(read.BOM) else ""
    lines = [line.encode() for line in read.lines_of(source.removeprefix(bom))]
    before = [*lines[: start[0] - 1], lines[start[0] - 1][: start[1]]]
    return bom + b"".join([*before, text.encode(), lines[end[0] - 1][end[1] :], *lines[end[0] :]]).decode()
