"""Reads a file as named symbols. It rewrites nothing, so it uses `ast`, which is many times quicker than libcst."""

import ast
import io
import re
import warnings
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeGuard

BOM = "\ufeff"
DOCSTRING = "__doc__"
MARK = r"#\s*nooa[-_]opt[\s:]+"
# Scanning for both at once is what tells a comment from a `#` inside a string.
STRING_OR_COMMENT = (
    r"(?P<comment>#[^\r\n]*)"
    r'|"""(?:\\.|[^\\])*?"""'
    r"|'''(?:\\.|[^\\])*?'''"
    r'|"(?!"")(?:\\.|[^"\\\n])*"'
    r"|'(?!'')(?:\\.|[^'\\\n])*'"
)

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Assignment = ast.Assign | ast.AnnAssign


@dataclass(frozen=True)
class Symbol:
    """A statement of a module or class, with its comments. A class's text stops before its first member."""

    name: str  # such as "Triage.route"; a name's second definition is "Triage.route#2"
    nodes: tuple[ast.stmt, ...]  # several only where semicolons join them
    text: str
    line: int

    @property
    def node(self) -> ast.stmt:
        return self.nodes[0]

    @property
    def short_name(self) -> str:
        return self.name.partition("#")[0].rpartition(".")[2]

    def marked(self, word: str) -> re.Match[str] | None:
        """Its `# nooa-opt: WORD` comment. The match's first group is the rest of that line."""
        marks = (re.search(rf"{MARK}{word}\b(.*)", text, re.I) for text in comments(self.text))
        return next(filter(None, marks), None)


@lru_cache(maxsize=32)
def parse(source: str) -> ast.Module:
    """The file's tree. It is shared between callers, so do not change it."""
    return parse_afresh(source)


def parse_afresh(source: str) -> ast.Module:
    """The agent may run in a later Python than ours, so what ours cannot parse gets a second reading."""
    source = source.removeprefix(BOM)
    with warnings.catch_warnings(action="ignore"):  # such as for "\d" in a model's regular expression
        try:
            return ast.parse(source)
        except SyntaxError as error:
            if "too many" in error.msg:  # Such nesting could overflow the stack of libcst's parser.
                raise
            from nooa_opt.rewrite.syntax.later_syntax import respelt  # It imports libcst, which is slow.

            try:
                return ast.parse(respelt(source))
            except SyntaxError:
                raise error from None


def needs_later_python(source: str) -> bool:
    """Whether a file that `parse` can read has syntax that this interpreter lacks."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source.removeprefix(BOM))
    except SyntaxError:
        return True
    return False


def syntax_error(source: str, *, whole_file: bool = False) -> SyntaxError | None:
    """A whole file is also compiled, which runs nothing, but finds more, such as `await` in a plain function."""
    try:
        tree = parse(source)
        if whole_file:
            with warnings.catch_warnings(action="ignore"):
                compile(tree, "agent", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:  # a null byte, or nesting past the parser's limit
        return SyntaxError(str(error) or "it is nested too deeply")
    return None


@lru_cache(maxsize=32)
def outline(source: str) -> dict[str, Symbol]:
    """Every symbol by qualified name, in file order."""
    lines = lines_of(source.removeprefix(BOM))
    return {symbol.name: symbol for symbol in _symbols(parse(source).body, lines, "", 0)}


def lines_of(text: str) -> list[str]:
    """Split where Python counts a line, which `str.splitlines` does not."""
    return io.StringIO(text, newline="").readlines()


def _symbols(body: Sequence[ast.stmt], lines: list[str], prefix: str, start: int) -> Iterator[Symbol]:
    for name, nodes in named(body).items():
        node, end = nodes[0], _end(nodes, lines)
        while not lines[start].strip():
            start += 1
        members = members_of(node)
        own_end = _head_end(node, members[0], lines) if members else end
        yield Symbol(prefix + name, nodes, "".join(lines[start:own_end]), node.lineno)
        yield from _symbols(members, lines, f"{prefix}{name}.", own_end)
        start = end


def _end(nodes: Sequence[ast.stmt], lines: list[str]) -> int:
    """The statement's last line, counting comments that are indented into its body."""
    end = nodes[-1].end_lineno or 0
    for row in range(end, len(lines)):
        if re.match(rf"[ \t]{{{nodes[0].col_offset + 1},}}#", lines[row]):
            end = row + 1
        elif lines[row].strip():
            break
    return end


def _head_end(node: ast.stmt, member: ast.stmt, lines: list[str]) -> int:
    """Where a class's own text ends. Comments directly above its first member are that member's."""
    end = min(part.lineno for part in (member, *getattr(member, "decorator_list", ()))) - 1
    documented = isinstance(node, ast.ClassDef) and is_docstring(node.body[0]) and node.body[0].end_lineno
    while end > (documented or node.lineno) and lines[end - 1].lstrip().startswith("#"):
        end -= 1
    while not lines[end - 1].strip():
        end -= 1
    return end


def members_of(node: ast.stmt) -> list[ast.stmt]:
    """A class's statements after its docstring. A class written on one line has none of its own."""
    if not isinstance(node, ast.ClassDef):
        return []
    members = code_of(node)
    before = node.body[0].end_lineno if is_docstring(node.body[0]) else node.lineno
    return members if members and members[0].lineno != before else []


def fields_of(node: ast.stmt) -> list[str]:
    """A class's assigned or annotated names. Their order matters, as a model fills them in in that order."""
    return [name for name, (member, *_) in named(members_of(node)).items() if isinstance(member, Assignment)]


def named(body: Sequence[ast.stmt]) -> dict[str, tuple[ast.stmt, ...]]:
    """The statements of one block, a line at a time, under names that stay the same when they are edited."""
    found: dict[str, tuple[ast.stmt, ...]] = {}
    name = ""
    for node in body:
        if found and found[name][-1].end_lineno == node.lineno:
            found[name] += (node,)
        else:
            name = unused(DOCSTRING if is_docstring(node) and not found else name_of(node), found)
            found[name] = (node,)
    return found


def unused(name: str, taken: Container[str]) -> str:
    unique, count = name, 1
    while unique in taken:
        count += 1
        unique = f"{name}#{count}"
    return unique


def name_of(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            accessors = [ast.unparse(x) for x in node.decorator_list if ast.unparse(x).startswith(f"{node.name}.")]
            return accessors[0] if accessors else node.name  # a property's setter is "name.setter"
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            return ast.unparse(target)
        case ast.ImportFrom():
            return f"from {'.' * node.level}{node.module or ''} import"
        case ast.Expr(value=ast.Call(func=function)):
            return f"{ast.unparse(function)}()"
        case ast.Expr(value=ast.Constant(value=str())):
            return "(text)"
    head = ast.unparse(node).partition("\n")[0].removesuffix(":")
    return head.split()[1] if type(node).__name__ == "TypeAlias" else head


def bound_by(alias: ast.alias) -> str:
    """The variable that an imported name is known by."""
    return alias.asname or alias.name.partition(".")[0]


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def is_ellipsis(node: ast.AST | None) -> bool:
    value = node.value if isinstance(node, ast.Expr) else node
    return isinstance(value, ast.Constant) and value.value is ...


def code_of(node: Definition) -> list[ast.stmt]:
    """The body without its docstring."""
    return node.body[is_docstring(node.body[0]) :]


def decorator(node: Function, name: str) -> ast.expr | None:
    return next((found for found in node.decorator_list if called(found) == name), None)


def called(node: ast.AST) -> str:
    """The last name in `a.b.name(...)`, `a.b.name` or `name`; empty for anything else."""
    target = node.func if isinstance(node, ast.Call) else node
    return target.id if isinstance(target, ast.Name) else target.attr if isinstance(target, ast.Attribute) else ""


def is_model_driven(node: ast.AST) -> TypeGuard[Function]:
    """Whether the model implements this function."""
    if not isinstance(node, Function) or decorator(node, "abstractmethod") or decorator(node, "overload"):
        return False
    return is_ellipsis(node.body[-1]) and (is_method(node) or decorator(node, "strategy") is not None)


def is_method(node: ast.AST) -> bool:
    return isinstance(node, Function) and [x.arg for x in (*node.args.posonlyargs, *node.args.args)][:1] == ["self"]


def is_record(node: ast.AST) -> bool:
    """Whether this is a class of fields alone, such as a pydantic model or an enum."""
    if not isinstance(node, ast.ClassDef) or any("Agent" in called(base) for base in node.bases):
        return False
    return not any(isinstance(member, Function) for member in node.body)


def names_in(*nodes: ast.AST) -> set[str]:
    """Every variable and attribute name that these nodes mention."""
    return {called(part) for node in nodes for part in ast.walk(node)} - {""}


def comments(code: str) -> list[str]:
    return [found["comment"].rstrip() for found in re.finditer(STRING_OR_COMMENT, code, re.S) if found["comment"]]


def dump(*nodes: ast.AST | None) -> str:
    """Equal for code that differs only in layout and comments."""
    return "\n".join(ast.dump(node) for node in nodes if node)
