"""Checks that code which calls the seed's entry method can call a rewrite's in the same way."""

import ast

from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.members import agents, classes, find_method
from nooa_tasks import Signature


def broken_contract(seed: str, source: str, entry: Signature) -> str | None:
    old, new = (find_method(text, entry.owner, entry.method) for text in (seed, source))
    if (entry.owner in classes(seed) and entry.owner not in classes(source)) or (old and not new):
        return f"The entry method {entry.name} is gone."
    if not old or not new:  # inherited from another file
        return None
    if type(old) is type(new) and _takes_the_same(seed, old, source, new):
        if _fits(source, new.returns, seed, old.returns):
            return None
        return (
            f"{entry.name} must still return {ast.unparse(old.returns or ast.Constant(None))}, with the values and "
            "fields that its callers know. Give an inner method the new type."
        )
    head = f"{'async ' * isinstance(old, ast.AsyncFunctionDef)}def {old.name}({ast.unparse(old.args)})"
    return f"The entry method must stay `{head}`, as other code calls it. A new parameter needs a default."


def idle_agent(before: str, after: str, entry: Signature) -> str | None:
    new = set(agents(after)) - classes(before).keys()
    idle = sorted(new - read.names_in(read.parse(after))) if new else []
    return f"Nothing uses the new class {idle[0]}. It is {entry.name} that is run, so change that." if idle else None


def _takes_the_same(seed: str, old: read.Function, source: str, new: read.Function) -> bool:
    was, now = _parameters(old), _parameters(new)
    in_order = [[x.arg for x in (*node.args.posonlyargs, *node.args.args)] for node in (old, new)]
    if in_order[1][: len(in_order[0])] != in_order[0] or not was.keys() <= now.keys():
        return False
    for name, (annotation, required) in now.items():
        if required and not (name in was and was[name][1]):
            return False
        if name in was and annotation and not _fits(seed, was[name][0], source, annotation):
            return False
    return True


def _parameters(node: read.Function) -> dict[str, tuple[ast.expr | None, bool]]:
    """Each parameter's annotation, and whether a caller must give it."""
    args = node.args
    positional = [*args.posonlyargs, *args.args]
    required = positional[: len(positional) - len(args.defaults)]
    required += [arg for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True) if default is None]
    every = filter(None, [*positional, *args.kwonlyargs, args.vararg, args.kwarg])
    return {arg.arg: (arg.annotation, arg in required) for arg in every}


def _fits(source: str, given: ast.expr | None, other: str, wanted: ast.expr | None, depth: int = 0) -> bool:
    """Whether every value of the type `given`, in `source`, is one of `wanted`, in `other`, as far as syntax shows."""
    given, wanted = _resolved(source, given), _resolved(other, wanted)
    if wanted is None or read.called(wanted) == "Any" or depth > 8:
        return True
    if given is None:
        return False
    has, takes = _alternatives(given), _alternatives(wanted)
    if len(has) > 1 or len(takes) > 1:
        return all(any(_fits(source, one, other, another, depth + 1) for another in takes) for one in has)
    if (values := _literals(given)) is not None:
        allowed = _literals(wanted)
        return values <= allowed if allowed else all(type(value).__name__ == read.called(wanted) for value in values)
    if isinstance(given, ast.Name) and isinstance(wanted, ast.Name):
        held, needs = _fields(source, given.id), _fields(other, wanted.id)
        kept = all(name in held and _fits(source, held[name], other, needs[name], depth + 1) for name in needs)
        return given.id.lower() == wanted.id.lower() and kept  # `List` is `list`
    if isinstance(given, ast.Subscript) and isinstance(wanted, ast.Name):  # `dict[str, int]` is a `dict`
        return _fits(source, given.value, other, wanted, depth + 1)
    parts = [[x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)] for node in (given, wanted)]
    if type(given) is not type(wanted) or not isinstance(given, ast.Subscript | ast.Tuple):
        return read.dump(given) == read.dump(wanted)
    pairs = zip(*parts, strict=False)
    return len(parts[0]) == len(parts[1]) and all(_fits(source, a, other, b, depth + 1) for a, b in pairs)


def _resolved(source: str, node: ast.expr | None) -> ast.expr | None:
    """The type behind an alias or `Annotated`."""
    for _ in range(8):  # an alias may name itself
        alias = read.outline(source).get(node.id) if isinstance(node, ast.Name) else None
        match node:
            case ast.Subscript(slice=ast.Tuple(elts=[inner, *_])) if read.called(node.value) == "Annotated":
                node = inner
            case ast.Constant(value=str(name)) if name.isidentifier():
                node = ast.Name(name, ast.Load())
            case ast.Name() if alias and (value := getattr(alias.node, "value", None)):
                node = value
    return node


def _alternatives(node: ast.expr) -> list[ast.expr]:
    """The members of a union, however it is spelt."""
    match node:
        case ast.BinOp():
            return _alternatives(node.left) + _alternatives(node.right)
        case ast.Subscript() if read.called(node.value) == "Optional":
            return [*_alternatives(node.slice), ast.Constant(None)]
        case ast.Subscript(slice=ast.Tuple(elts=members)) if read.called(node.value) == "Union":
            return members
    return [node]


def _literals(node: ast.expr) -> set[object] | None:
    if isinstance(node, ast.Subscript) and read.called(node.value) == "Literal":
        items = getattr(node.slice, "elts", [node.slice])
        return {item.value if isinstance(item, ast.Constant) else read.dump(item) for item in items}
    return None


def _fields(source: str, name: str) -> dict[str, ast.expr | None]:
    body = classes(source)[name].body if name in classes(source) else []
    return {read.name_of(x): getattr(x, "annotation", None) for x in body if isinstance(x, read.Assignment)}
