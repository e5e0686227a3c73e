"""Changes how a method does its work, and keeps the way that it is called."""

import ast
import re
import textwrap
from collections.abc import Callable
from typing import Any

import libcst as cst

from nooa_opt.rewrite.edits.blocks import Block, File, Part, code_for, spaced
from nooa_opt.rewrite.edits.fitting import in_working_order, placed
from nooa_opt.rewrite.edits.imports import with_tidy_imports
from nooa_opt.rewrite.edits.knob_values import with_keyword
from nooa_opt.rewrite.syntax import outline as read


def can_wrap(method: read.Function) -> bool:
    """Another decorator might have to stay outside, or go inside, and there is no telling which."""
    plain = not (method.args.vararg or method.args.kwarg)
    known = all(read.called(decorator) == "strategy" for decorator in method.decorator_list)
    return plain and known and isinstance(method, ast.AsyncFunctionDef) and read.is_method(method)


def parameters_of(method: read.Function) -> list[str]:
    return [x.arg for x in (*method.args.posonlyargs, *method.args.args, *method.args.kwonlyargs)][1:]


def forwarded(method: read.Function) -> str:
    """The arguments that pass a call of this method on."""
    named = {x.arg for x in method.args.kwonlyargs}
    return ", ".join(f"{name}={name}" if name in named else name for name in parameters_of(method))


def wrapped(source: str, owner: str, method: str, inner: str, body: str, returns: str | None = None) -> str:
    """The method moves to the name `inner`, which `returns` another type if given. `body` takes its place."""
    file = File(source)
    members = file.block[owner].block()
    moved = members[method].node.with_changes(name=cst.Name(inner), leading_lines=[]).visit(_Renamer(method, inner))
    if returns:
        moved = moved.with_changes(returns=cst.Annotation(cst.parse_expression(returns)))
    changed: Block = {}
    for name, part in members.items():
        changed[name] = _plain(file, part, body) if name == method else part
        if name == method:
            changed[inner] = spaced(Part(moved, part.trees), 1)
    return file.write(file.block | {owner: file.block[owner].with_block(changed)})


def with_body(source: str, owner: str, method: str, body: str) -> str:
    """The method as plain Python."""
    file = File(source)
    return _with_member(file, owner, method, lambda part: _plain(file, part, body))


def with_strategy_keyword(source: str, owner: str, method: str, keyword: str, code: str) -> str:
    def decorated(part: Part) -> Part:
        decorators = list(part.node.decorators)
        names = [read.called(x) for x in getattr(part.tree, "decorator_list", ())]
        if "strategy" not in names:
            decorators.append(cst.Decorator(cst.parse_expression("strategy()")))
        place = [*names, "strategy"].index("strategy")
        call = with_keyword(decorators[place].decorator, keyword, code)
        decorators[place] = decorators[place].with_changes(decorator=call)
        return part.changed(decorators=decorators)

    return _with_member(File(source), owner, method, decorated)


def with_statements(source: str, owner: str, method: str, change: Callable[[Block], Block]) -> str:
    """The method with a changed body, whose statements are given by name."""
    return _with_member(File(source), owner, method, lambda part: part.with_block(change(part.block())))


def with_definitions(source: str, code: str) -> str:
    """The file with more at its top level, before its first agent."""
    file = File(source)
    block = file.block
    for name, part in file.adopt(code + "\n").block.items():
        block = placed(block, name, part, [name], 0)
    return file.write(in_working_order(block, file.block))


def tidied(before: str, after: str, owner: str) -> str:
    """`after` without the private methods that lost their last caller, and with the right imports."""
    file = File(after)
    members, was_used, is_used = file.block[owner].block(), _attributes(before), _attributes(after)
    kept = {
        name: part
        for name, part in members.items()
        if name in is_used or name not in was_used or not re.fullmatch(r"_[^_]\w*", name)
    }
    if len(kept) == len(members):
        return with_tidy_imports(before, after)
    return tidied(before, file.write(file.block | {owner: file.block[owner].with_block(kept)}), owner)


def _attributes(source: str) -> set[str]:
    """Those that code or a docstring's template reads. A method's own `>>>` examples are no use of it."""
    return set(re.findall(r"(?<!>>> await )(?<!>>> )\b\w+\.(\w+)", source))


def _with_member(file: File, owner: str, method: str, change: Callable[[Part], Part]) -> str:
    members = file.block[owner].block()
    return file.write(file.block | {owner: file.block[owner].with_block(members | {method: change(members[method])})})


def _plain(file: File, method: Part, body: str) -> Part:
    """The same signature over `body`. The docstring's first line stays, as other models may be shown it."""
    assert isinstance(method.tree, read.Function)
    summary, following, *_ = map(str.strip, f"{ast.get_docstring(method.tree) or ''}\n".split("\n"))
    is_whole = not following or summary.endswith(tuple(".?!。"))
    docstring = f'"""{summary}"""\n' if is_whole and re.fullmatch(r'[^"\\>{][^"\\{]*', summary) else ""
    code = "async def _():\n" + textwrap.indent(f"{docstring}{body}\n", "    ")
    (new,) = file.adopt(code).block.values()
    return method.changed(decorators=[], lines_after_decorators=[], body=new.node.body)


class _Renamer(cst.CSTTransformer):
    """A docstring's examples name their method."""

    def __init__(self, old: str, new: str) -> None:
        self.old, self.new = old, new

    def leave_SimpleString(self, original_node: Any, updated_node: Any) -> Any:
        call = rf"(>>> (?:await )?(?:[\w.]+\.)?){self.old}\("
        return updated_node.with_changes(value=re.sub(call, rf"\g<1>{self.new}(", code_for(updated_node)))
