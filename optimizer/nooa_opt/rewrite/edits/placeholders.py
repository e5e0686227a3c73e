"""Tells what a reply leaves out from what it changes.

Models write `...` for "unchanged", but here it hands a method to the model. Only `@strategy` says that this is meant.
"""

import ast
import re
from collections.abc import Iterable, Iterator

from nooa.prompting.examples import split_examples
from nooa_opt.rewrite.edits.blocks import Block, File, Part
from nooa_opt.rewrite.syntax import outline as read

_DOTS = r"(?:\.{3}|…)"
_CODE = (
    r"(?:code|file|class|methods?|functions?|helpers?|body|docstring|implementation|logic|imports|fields|definitions"
    r"|instructions|prompt|examples|entries|everything else|rest)"
)
_SAME = r"(?:unchanged|the same|same as \w+|as before|as above|as is|omitted|elided|not shown|no changes?|goes here)"
_PLACEHOLDER = re.compile(
    rf"^\W*{_DOTS}\W*$"
    rf"|^\W*(?:keep |left )?{_SAME}\W*$"
    rf"|^\W*{_DOTS}.*\b(?:{_SAME}|existing|previous|original|same|rest|other|remaining)\b"
    rf"|^\W*(?:\w+ ){{0,4}}{_CODE} (?:\w+ ){{0,2}}\(?{_SAME}\W*$"
    rf"|^\W*(?:keep )?(?:the )?(?:rest of(?: the)?|existing|previous|original|remaining|other) {_CODE}(?: here)?\W*$",
    re.I,
)
# Honest comments use these words too, so they count only where code has gone and nothing stands in its place.
_HINT = re.compile(rf"\b(?:{_SAME}|existing|original|previous|old|rest of|stays?|remains?)\b", re.I)


class EditError(ValueError):
    """A reply holds no edit that can be applied. The message goes back to the reflector."""


def is_placeholder(line: str) -> bool:
    """Whether a comment or a line of a docstring stands for text that is left out."""
    return len(line) < 200 and bool(_PLACEHOLDER.search(line))


def refuse_abridged(old: str, new: str) -> None:
    """Text that replaces other text may not stand for a part of it. Dots in a code sample are taken as meant."""
    known = {line.strip() for line in old.splitlines()}
    for line in re.sub(r"(?ms)^[ \t]*(```|~~~).*?^[ \t]*\1", "", new).splitlines():
        if is_placeholder(line) and line.strip() not in known:
            raise EditError(f"`{line.strip()}` stands for text that is left out. Write it in full.")


def is_filler(node: ast.stmt) -> bool:
    unwritten = isinstance(node, ast.Raise) and node.exc and read.called(node.exc) == "NotImplementedError"
    return bool(unwritten) or read.is_ellipsis(node) or isinstance(node, ast.Pass)


def abridged(old: Part, new: Part) -> bool:
    """Whether a class says that it has more members than it shows."""
    return _hints_at_more(old, new) or any(map(is_filler, getattr(new.tree, "body", ())))


def refuse_stubs_in(source: str) -> None:
    """Holds each definition of a new file to `refuse_stubs`."""
    for name, part in File(source).block.items():
        refuse_stubs(name, part, ())


def refuse_stubs(name: str, new: Part, real: Iterable[read.Function]) -> None:
    """A new method over `...` may be code that the reply moved or renamed, and did not trouble to write out."""
    if isinstance(new.tree, ast.ClassDef):
        for member, part in new.block().items():
            refuse_stubs(f"{name}.{member}", part, real)
    elif read.is_model_driven(new.tree) and not read.decorator(new.tree, "strategy"):
        task = ast.get_docstring(new.tree)
        if not task or _hints_at_more(None, new) or task in map(ast.get_docstring, real):
            raise EditError(
                f"{name} is new, and its body is `...`. To hand it to the model, give it a docstring and "
                "@strategy(...). Otherwise write its code out."
            )


def completed(name: str, old: Part | None, new: Part) -> Part:
    """`new` with what it left out taken from `old`. Where that would be a guess, it is an error."""
    if old and isinstance(old.tree, read.Function) and isinstance(new.tree, read.Function):
        return _function(name, old, old.tree, new, new.tree)
    if old and read.is_docstring(old.tree) and read.is_docstring(new.tree):
        return _docstring(name, old, new)
    if old and _is_empty(new.tree):
        return old
    if not isinstance(new.tree, ast.ClassDef):
        _refuse_gaps(name, old, new)
    return new


def _function(name: str, old: Part, was: read.Function, new: Part, now: read.Function) -> Part:
    before, after = old.block(), new.block()
    docstring = after.pop(read.DOCSTRING, None)
    if earlier := before.pop(read.DOCSTRING, None):
        docstring = _docstring(name, earlier, docstring) if docstring else earlier
    head: Block = {read.DOCSTRING: docstring} if docstring else {}
    reworded = docstring is not None and docstring is not earlier and ast.get_docstring(now) != ast.get_docstring(was)
    handed_over = read.decorator(now, "strategy") and not read.decorator(was, "strategy") and read.is_model_driven(now)
    if all(is_filler(part.tree) for part in after.values()) and not handed_over:
        could_hand_over = isinstance(now, ast.AsyncFunctionDef) and read.is_model_driven(now)
        if reworded and could_hand_over and not read.is_model_driven(was):
            raise EditError(
                f"{name} has real code, and now a new docstring over `...`. To hand it to the model, give it "
                "@strategy(...). To keep its code, write the code out."
            )
        return new.with_block(head | before).with_decorators_of(new if now.decorator_list else old)
    new = new.with_block(head | after)
    _refuse_gaps(name, old, new, may_end_in_dots=bool(handed_over) or read.is_model_driven(was))
    return new


def _docstring(name: str, old: Part, new: Part) -> Part:
    was, now = _lines(_text(old.tree)), _lines(_text(new.tree))
    if now == _lines(split_examples(_text(old.tree), name.rpartition(".")[2])[0]):
        return old  # it left out only the examples
    gaps = [line for line in now if line not in was and (is_placeholder(line) or _trails_off(line, was))]
    if gaps and len(gaps) == len(now):
        return old
    if gaps and not set(was) <= set(now):
        raise _gap(name.removesuffix(f".{read.DOCSTRING}"), gaps[0])
    return new


def _trails_off(line: str, old: list[str]) -> bool:
    """Whether it is the start of an old line, and then dots."""
    start = re.sub(rf"[ .]*{_DOTS}$", "", line)
    return start != line and any(whole.startswith(start) for whole in old)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _text(docstring: ast.stmt) -> str:
    return str(ast.literal_eval(docstring.value)) if isinstance(docstring, ast.Expr) else ""


def _is_empty(node: ast.stmt) -> bool:
    """Whether it is only a name or a heading over dots, such as `TABLE = {...}` or `if ready: ...`."""
    if not isinstance(node, read.Assignment):
        return hasattr(node, "body") and all(map(is_filler, node.body))
    value = node.value.slice if isinstance(node.value, ast.Subscript) else node.value
    items = value.args if isinstance(value, ast.Call) and read.called(value) != "Field" else getattr(value, "elts", [])
    return all(map(_is_dots, items or [value]))


def _is_dots(node: ast.AST | None) -> bool:
    return read.is_ellipsis(node) or (isinstance(node, ast.Constant) and node.value == "...")


def _refuse_gaps(name: str, old: Part | None, new: Part, may_end_in_dots: bool = False) -> None:
    dots_before = len(list(_dots(old.tree, may_end_in_dots=True))) if old else 0
    if len(list(_dots(new.tree, may_end_in_dots or old is None))) > dots_before:
        raise _gap(name, "...")
    if old and not _atoms(old.tree) <= _atoms(new.tree):
        for comment in _new_comments(old, new):
            if _stands_for_code(comment, old.code, new.code):
                raise _gap(name, comment)


def _new_comments(old: Part | None, new: Part) -> list[str]:
    known = read.comments(old.code) if old else []
    return [text for text in read.comments(new.changed(leading_lines=[]).code) if text not in known]


def _hints_at_more(old: Part | None, new: Part) -> bool:
    """A comment at the end of a line of real code is about that code, and so is no hint."""
    comments = (text for text in _new_comments(old, new) if _stands_alone(text, new.code))
    return any(is_placeholder(text) or _HINT.search(text) for text in comments)


def _stands_alone(comment: str, code: str) -> bool:
    beside = code.partition(comment)[0].rpartition("\n")[2].strip()
    return beside in ("", "pass") or bool(re.search(_DOTS, beside))


def _stands_for_code(comment: str, old: str, new: str) -> bool:
    if not _stands_alone(comment, new):
        return False
    if is_placeholder(comment):
        return True
    was, following = _code_lines(old), _code_lines(new.partition(comment)[2])[:1]
    if not _HINT.search(comment) or not set(following) <= set(was):
        return False
    place = was.index(following[0]) if following else len(was)
    return was[place - 1] not in _code_lines(new)


def _code_lines(code: str) -> list[str]:
    return _lines(re.sub(r"#.*", "", code))


def _dots(node: ast.stmt, may_end_in_dots: bool) -> Iterator[ast.AST]:
    """Each `...` that is neither a model-driven body nor part of a type such as `tuple[int, ...]`."""
    for parent in ast.walk(node):
        if isinstance(parent, ast.Subscript) and read.called(parent.value) == "Literal":
            yield from filter(read.is_ellipsis, getattr(parent.slice, "elts", ()))
        elif isinstance(parent, ast.List | ast.Set):
            yield from filter(read.is_ellipsis, parent.elts)
        elif isinstance(parent, ast.Assign | ast.Return) and read.is_ellipsis(parent.value):
            yield parent
        elif not isinstance(parent, ast.ClassDef):
            ends = isinstance(parent, read.Function) and (may_end_in_dots or parent is not node)
            statements = [child for child in ast.iter_child_nodes(parent) if isinstance(child, ast.stmt)]
            yield from filter(read.is_ellipsis, statements[:-1] if ends else statements)


def _atoms(node: ast.stmt) -> set[str]:
    """The names and values in a statement. If all of the old ones are still there, nothing was left out."""
    values = {repr(part.value) for part in ast.walk(node) if isinstance(part, ast.Constant)}
    return read.names_in(node) | {value for value in values if len(value) < 40}


def _gap(name: str, placeholder: str) -> EditError:
    return EditError(f"{name} is given only in part, with `{placeholder}`. Write a changed definition out in full.")
