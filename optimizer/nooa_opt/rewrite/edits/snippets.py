"""Reads one block of a reply as statements addressed to the file's module and classes."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from nooa_opt.rewrite.edits.blocks import Block, File, Part, statement
from nooa_opt.rewrite.edits.fitting import gist
from nooa_opt.rewrite.edits.placeholders import EditError
from nooa_opt.rewrite.edits.replies import INDENTED
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.members import agents, classes


def read_snippet(file: File, code: str) -> Iterator[list[Part]]:
    """The block's statements, in runs that each give a class at most once. A usage example has none."""
    run: list[Part] = []
    for part in _statements(file, code):
        if isinstance(part.tree, ast.ClassDef) and any(read.name_of(other.tree) == part.tree.name for other in run):
            yield run
            run = []
        run.append(part)
    if run:
        yield run


def _statements(file: File, code: str) -> list[Part]:
    """Members that came without their class are put into it."""
    parts: list[Part] = []
    for name, part in file.adopt(code).block.items():
        parts += part.block().values() if name.startswith(INDENTED) else [part]
    if not _is_edit(file.source, [part.tree for part in parts]):
        return []
    parts = _without_demonstration(file, parts)
    owners = [_owners(file.source, part.tree) for part in parts]
    if all(found is None for found in owners):
        return parts
    loose: dict[str, list[Part]] = defaultdict(list)
    known = {found[0] for found in owners if found and len(found) == 1}
    for part, found in zip(parts, owners, strict=True):
        if found is not None:
            loose[_choose(file.source, part, found, known)].append(part)
    wrapped = [_as_class(owner, members) for owner, members in loose.items()]
    return [part for part, found in zip(parts, owners, strict=True) if found is None] + wrapped


def _as_class(owner: str, members: list[Part]) -> Part:
    """A class of these members, and dots for the rest."""
    body = [*members, statement("...")]
    return statement(f"class {owner}: ...").with_block({str(place): part for place, part in enumerate(body)})


def _is_edit(source: str, trees: list[ast.stmt]) -> bool:
    if any(isinstance(tree, read.Definition | ast.Delete) for tree in trees):
        return True
    existing = {symbol.short_name for symbol in read.outline(source).values()}
    names = [read.name_of(tree) for tree in trees if isinstance(tree, read.Assignment)]
    plain = all(isinstance(tree, read.Import | read.Assignment) or read.is_ellipsis(tree) for tree in trees)
    return plain and all(name in existing or name.lstrip("_")[:1].isupper() for name in names)


def _without_demonstration(file: File, parts: list[Part]) -> list[Part]:
    """Leaves out a new run of the agent at the end, which would happen whenever the file is imported."""
    used = read.names_in(*(part.tree for part in parts if isinstance(part.tree, read.Definition)))
    kept, started = [], False
    for part in parts:
        name = read.name_of(part.tree)
        lasting = isinstance(part.tree, read.Definition | read.Import | ast.Delete) or name in file.block
        runs = not lasting and _runs(part.tree, {"print", *agents(file.source)})
        started |= runs
        if lasting or not started or (name in used and not runs):
            kept.append(part)
    return kept


def _runs(node: ast.stmt, callees: set[str]) -> bool:
    if isinstance(node, ast.If) and "__name__" in read.names_in(node.test):
        return True
    return any(isinstance(part, ast.Call) and read.called(part) in callees for part in ast.walk(node))


def _owners(source: str, node: ast.stmt) -> list[str] | None:
    """The classes that have a member of this name, or None if the statement belongs to the module."""
    name, symbols = read.name_of(node), read.outline(source)
    found = [owner for owner in classes(source) if f"{owner}.{name}" in symbols]
    if isinstance(node, read.Function):
        bound = read.is_method(node) or read.decorator(node, "staticmethod") or read.decorator(node, "classmethod")
        return found if bound and (found or name not in symbols) else None
    return found if found and isinstance(node, read.Assignment) and name not in symbols else None


def _choose(source: str, part: Part, owners: list[str], neighbours: set[str]) -> str:
    owners = owners or [name for name, node in classes(source).items() if not read.is_record(node)]
    named_before = any(f"{owner}.{read.name_of(part.tree)}" in read.outline(source) for owner in owners)
    for choice in (owners, [name for name in owners if name in neighbours], [] if named_before else agents(source)):
        if len(choice) == 1:
            return choice[0]
    raise EditError(f"It is not clear which class {read.name_of(part.tree)} belongs to. Put it under its class line.")


def addressed(old: Block, parts: list[Part]) -> Block:
    """The statements under the names of those that they replace.

    Where a reply defines a name more often than the file does, it is showing the old and then the new.
    """
    groups: dict[str, list[Part]] = defaultdict(list)
    for place, part in enumerate(parts):
        groups[read.DOCSTRING if not place and read.is_docstring(part.tree) else read.name_of(part.tree)].append(part)
    names: dict[int, str] = {}
    for name, group in groups.items():
        keys = [key for key in old if key.partition("#")[0] == name]
        if isinstance(group[0].tree, read.Import):
            keys = []
        elif all(map(_is_nameless, group)):
            names |= _by_subject(old, name, group)
            continue
        elif len(group) > max(len(keys), 1) and all(map(_supersedes, group)):
            group = [x for x in group if name not in old or gist(*x.trees) != gist(*old[name].trees)][-1:]
        elif len(group) < len(keys):
            group = [x for x in group if all(gist(*x.trees) != gist(*old[key].trees) for key in keys)]
            keys = keys[len(keys) - len(group) :]
        keys += [f"{name}#{count + 1}" if count else name for count in range(len(keys), len(group))]
        names |= {id(part): key for part, key in zip(group, keys, strict=False)}
    return {names[id(part)]: part for part in parts if id(part) in names}


def _is_nameless(part: Part) -> bool:
    """Whether unrelated statements go by the same name as this one, as any two `try` blocks do."""
    if isinstance(part.tree, read.Function):
        return part.tree.name == "_" or read.decorator(part.tree, "register") is not None
    if isinstance(part.tree, ast.Expr):
        return isinstance(part.tree.value, ast.Call)
    return isinstance(part.tree, ast.If | ast.Try | ast.With | ast.For | ast.While)


def _by_subject(old: Block, name: str, group: list[Part]) -> dict[int, str]:
    """Each replaces the old statement that is about the same thing, or else is new."""
    subjects = {key: _subject(part.tree) for key, part in old.items() if key.partition("#")[0] == name}
    taken, names = set(subjects), {}
    for part in group:
        subject = _subject(part.tree)
        same = [key for key in subjects if gist(*old[key].trees) == gist(*part.trees)]
        alike = [key for key, other in subjects.items() if subject & other or subject == other]
        if key := next(iter(same), None) or max(alike, key=lambda key: len(subject & subjects[key]), default=None):
            if same or isinstance(part.tree, ast.Expr):  # Otherwise the reply may yet give a later version of it.
                del subjects[key]
        else:
            taken.add(key := read.unused(name, taken))
        names[id(part)] = key
    return names


def _subject(node: ast.stmt) -> set[str]:
    """What a statement is about: the type that it handles, its first argument, or the names that it binds."""
    if isinstance(node, read.Function):
        types = [ast.unparse(x.annotation) for x in (*node.args.posonlyargs, *node.args.args) if x.annotation]
        registered = [x for x in node.decorator_list if read.called(x) not in ("staticmethod", "classmethod")]
        given = any(isinstance(x, ast.Call) for x in registered)
        return {" ".join([*map(ast.unparse, registered), *([] if given else types[:1])])}
    if isinstance(node, ast.Expr):
        return set(map(ast.unparse, getattr(node.value, "args", [])[:1]))
    if isinstance(node, ast.If) and "__name__" in read.names_in(node.test):
        return set()
    inner = list(ast.walk(node))
    stored = {x.id for x in inner if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    defined = {x.name for x in inner if isinstance(x, read.Definition)}
    return stored | defined | {read.bound_by(x) for x in inner if isinstance(x, ast.alias)}


def _supersedes(part: Part) -> bool:
    """Whether it would make an earlier definition of its name pointless."""
    if isinstance(part.tree, read.Assignment):
        return part.tree.value is None or read.name_of(part.tree) not in read.names_in(part.tree.value)
    if isinstance(part.tree, read.Definition):
        return read.names_in(*part.tree.decorator_list).isdisjoint({"overload", "register"})
    return False
