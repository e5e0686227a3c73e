"""Merges a reply's definitions into a file by qualified name. Everything else keeps its bytes."""

import ast
from collections.abc import Sequence
from typing import Any

import libcst as cst

from nooa_opt.rewrite.edits.blocks import Block, File, Part, code_for
from nooa_opt.rewrite.edits.fitting import fitted, gist, in_working_order, placed
from nooa_opt.rewrite.edits.imports import imported_names, with_import, with_tidy_imports, without_imports
from nooa_opt.rewrite.edits.placeholders import EditError, abridged, completed, is_filler, refuse_stubs
from nooa_opt.rewrite.edits.replies import parsable, read_reply
from nooa_opt.rewrite.edits.snippets import addressed, read_snippet
from nooa_opt.rewrite.syntax import outline as read

__all__ = ["EditError", "apply_blocks", "apply_reply"]

NO_CHANGE = "The reply changes no definition. Give each changed one whole, from its `def` or `class` line."


def apply_reply(source: str, reply: str, traces: str = "") -> tuple[str, str]:
    """The file after the edit in a reflector's reply, and the reason that the reply gives.

    A block that only quotes the `traces`, such as a cell that went wrong, is part of the diagnosis.
    """
    reading = read_reply(reply)
    own = [block for block in reading.blocks if not only_quotes(block, traces)]
    if (after := apply_blocks(source, own or reading.blocks)) == source:
        raise EditError(NO_CHANGE)
    return after, reading.reason


def only_quotes(block: str, text: str) -> bool:
    return all(line.strip(" \t.") in text for line in block.splitlines())


def apply_blocks(source: str, blocks: Sequence[str]) -> str:
    editor = _Editor(source)
    try:
        for block in blocks:
            if code := parsable(block, source):
                editor.apply(code)
    except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError, RecursionError) as error:
        raise EditError(f"The code does not fit into the file: {error}") from error
    if editor.faults:
        raise EditError(" ".join(editor.faults.values()))
    return source if editor.file.source == source else with_tidy_imports(source, editor.file.source)


class _Editor:
    """Applies a reply's blocks in turn. A later block wins, unless it only quotes the original."""

    def __init__(self, source: str) -> None:
        self.file, self.original = File(source), read.outline(source)
        functions = (symbol.node for symbol in self.original.values() if isinstance(symbol.node, read.Function))
        self.real_functions = [node for node in functions if not read.is_model_driven(node)]
        self.faults: dict[str, str] = {}  # by symbol, as a later block may yet give that symbol properly

    def apply(self, code: str) -> None:
        for parts in read_snippet(self.file, code):
            block = self.merged(self.file.block, parts, "")
            self.file = File(self.file.write(in_working_order(block, self.file.block)))

    def merged(self, old: Block, parts: list[Part], prefix: str) -> Block:
        block, depth = dict(old), prefix.count(".")
        new = addressed(old, [part for part in parts if not is_filler(part.tree)])
        for name, part in new.items():
            if isinstance(part.tree, read.Import) and not depth:
                block = with_import(block, part)
            elif isinstance(part.tree, ast.Delete) and name not in old:
                for target in part.tree.targets:
                    block = self.without(block, ast.unparse(target).removeprefix("self."), prefix)
            elif not depth and isinstance(part.tree, ast.ClassDef) and name in imported_names(block).keys() - block:
                self.refuse_shadow(part.tree, imported_names(block)[name])
            elif (result := self.replacement(block.get(name), part, prefix + name)) is None:
                continue
            elif name in block:
                block[name] = result
            else:
                block = placed(block, name, result, list(new), depth)
        return block

    def refuse_shadow(self, new: ast.ClassDef, import_line: str) -> None:
        if not all(map(is_filler, read.code_of(new))):  # With no members, the class is only mentioned.
            self.faults[new.name] = (
                f"{new.name} comes from `{import_line}`. Change it in its own file, if you may edit that. Or "
                f"subclass it under a new name, or write `del {new.name}` and then the whole class."
            )

    def replacement(self, old: Part | None, new: Part, name: str) -> Part | None:
        if old and isinstance(old.tree, ast.ClassDef) and isinstance(new.tree, ast.ClassDef):
            return self.merged_class(old, new, name)
        if name in self.original and gist(*new.trees) == gist(*self.original[name].nodes):
            return old
        try:
            _refuse_buried_methods(new.tree, name)
            if old is None:
                refuse_stubs(name, new, self.real_functions)
            new = completed(name, old, new)
        except EditError as error:
            self.faults[name] = str(error)
            return old
        self.faults.pop(name, None)
        return fitted(old, new, name.count("."), self.file.module)

    def merged_class(self, old: Part, new: Part, name: str) -> Part:
        if name in self.original and gist(new.tree) == gist(self.original[name].node):
            return old
        before, given = old.block(), new.block()
        block = self.merged(before, list(given.values()), f"{name}.")
        self.faults.pop(name, None)
        if read.is_record(old.tree) and _lists_every_field(old, new):
            fields = before.keys() - {read.DOCSTRING}
            if len(fields) > 1 and fields.isdisjoint(given):
                self.faults[name] = f"{name} has none of its old fields. List those that stay, and `del` the others."
            block = {key: block[key] for key in (read.DOCSTRING, *given) if key in block}
        same = [part.node for part in block.values()] == [part.node for part in before.values()]
        return (old if same else old.with_block(block)).changed(**_heading(old.node, new.node))

    def without(self, block: Block, name: str, prefix: str) -> Block:
        owner, _, member = name.partition(".")
        if member and owner in block and block[owner].is_open_class:
            return block | {owner: block[owner].with_block(self.without(block[owner].block(), member, f"{owner}."))}
        kept = {key: part for key, part in block.items() if key.partition("#")[0] != name}
        if len(kept) < len(block):
            return kept
        kept = without_imports(block, lambda _, alias: name in (read.bound_by(alias), alias.name))
        if kept != block:
            return kept
        owners = [key for key, part in block.items() if part.is_open_class and name in part.block()]
        if len(owners) == 1:
            return self.without(block, f"{owners[0]}.{name}", prefix)
        if prefix.endswith(f"{owner}.") and member:
            return self.without(block, member, prefix)
        self.faults[prefix + name] = f"`del {name}` must name exactly one definition in the file."
        return block


def _lists_every_field(old: Part, new: Part) -> bool:
    """A class of fields that is written out replaces the old one, since the order of fields matters to a model."""
    given = [part.tree for name, part in new.block().items() if name != read.DOCSTRING]
    return bool(given) and all(isinstance(tree, read.Assignment) for tree in given) and not abridged(old, new)


def _heading(old: cst.ClassDef, new: cst.ClassDef) -> dict[str, Any]:
    """The class line's new parts. Replies shorten that line, so what they leave out of it, such as `llm=`, stays."""

    def texts(nodes: Any) -> list[str]:
        return [read.dump(read.parse(f"f({code_for(node)})")) for node in nodes]

    fields: dict[str, Any] = {}
    bases = [base for base in new.bases if not isinstance(base.value, cst.Ellipsis)]
    if not set(texts(bases)) <= set(texts(old.bases)):
        fields["bases"] = bases
    if not set(texts(new.keywords)) <= set(texts(old.keywords)):
        fields["keywords"] = list({code_for(x.keyword or x.value): x for x in (*old.keywords, *new.keywords)}.values())
    if fields:
        as_needed = cst.MaybeSentinel.DEFAULT
        arguments = {"bases": old.bases, "keywords": old.keywords} | fields
        fields = {key: [x.with_changes(comma=as_needed) for x in nodes] for key, nodes in arguments.items()}
        fields |= {"lpar": as_needed, "rpar": as_needed}
    if new.decorators and list(map(code_for, new.decorators)) != list(map(code_for, old.decorators)):
        fields["decorators"] = new.decorators
    return fields


def _refuse_buried_methods(node: ast.stmt, name: str) -> None:
    """A method that is indented too far parses as a local function of the one above it, and would never run."""
    for inner in node.body if isinstance(node, read.Function) else ():
        if isinstance(inner, read.Function) and read.is_method(inner) and not _mentions(node, inner.name):
            raise EditError(f"The method {inner.name} is indented into {name}. Put it directly under its class.")


def _mentions(node: ast.stmt, variable: str) -> bool:
    return any(isinstance(part, ast.Name) and part.id == variable for part in ast.walk(node))
