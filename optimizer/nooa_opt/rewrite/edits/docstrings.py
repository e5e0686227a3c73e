"""Changes one part of a method's docstring, such as its worked examples. The rest keeps its text."""

import ast
import re
from collections.abc import Callable, Sequence

import libcst as cst

from nooa.prompting.examples import Example, split_examples
from nooa_opt.rewrite.edits.blocks import File, Part, inserted, statement
from nooa_opt.rewrite.syntax.outline import Function, is_docstring

_PLAIN_STRING = re.compile(r'(?P<prefix>[rR]?)"""(?P<text>(?:(?!""").)*)"""', re.S)


def examples_of(method: Function) -> list[Example]:
    return split_examples(ast.get_docstring(method) or "", method.name)[1]


def with_examples(source: str, owner: str, method: str, examples: Sequence[Example]) -> str:
    """`source` with these in place of the method's examples. `owner` is the class that defines the method."""
    return _rewritten(source, owner, method, examples, lambda text, _: text)


def with_instruction(source: str, owner: str, method: str, sentence: str) -> str:
    """The method loses its examples, and gains a last line. That stands apart from a section such as `Returns:`."""

    def extended(text: str, indent: str) -> str:
        gap = "\n\n" if "\n" in text.strip() else "\n"
        return f"{text}{gap}{indent}{sentence}".lstrip()

    return _rewritten(source, owner, method, [], extended)


def with_summary_only(source: str, owner: str, method: Function) -> str:
    """Its examples stay."""

    def summary(text: str, _: str) -> str:
        return re.split(r"(?<=\S)[ \t]*\r?\n\s*\n", text)[0]

    return _rewritten(source, owner, method.name, examples_of(method), summary)


def _rewritten(
    source: str, owner: str, method: str, examples: Sequence[Example], change: Callable[[str, str], str]
) -> str:
    """`change` takes the text before the examples, as source code, and its indent."""
    file = File(source)
    members = file.block[owner].block()
    body = members[method].block()
    name, first = next(iter(body.items()))
    indent = (file.block[owner].node.body.indent or file.module.default_indent) * 2
    old = first if is_docstring(first.tree) else None
    lines = [line for example in examples for line in _lines(method, example)]
    literal = _literal(change(_text(old, method), indent), lines, indent)
    string = cst.SimpleString(re.sub(r"\r?\n", file.module.default_newline, literal))
    if old:
        body[name] = old.changed(body=[old.node.body[0].with_changes(value=string), *old.node.body[1:]])
    else:
        body = inserted(body, 0, "docstring", statement('""').changed(body=[cst.Expr(string)]))
    members[method] = members[method].with_block(body)
    return file.write(file.block | {owner: file.block[owner].with_block(members)})


def _lines(method: str, example: Example) -> list[str]:
    arguments = [*map(repr, example.args), *(f"{name}={value!r}" for name, value in example.kwargs.items())]
    lines = (f">>> await self.{method}({', '.join(arguments)})", repr(example.result))
    # Doubled, so that no runtime takes the user's data for a template expression.
    return [line.replace("{", "{{").replace("}", "}}") for line in lines]


def _text(old: Part | None, method: str) -> str:
    """Without the examples. What the user typed stays as typed, unless it holds escapes that must be redone."""
    value = ast.literal_eval(old.tree.value) if old and isinstance(old.tree, ast.Expr) else ""
    text = _escaped(split_examples(value, method)[0])
    typed = _PLAIN_STRING.fullmatch(getattr(old.node.body[0].value, "value", "")) if old else None
    if typed and not typed["prefix"] and ">>>" not in value:
        text = typed["text"].rstrip().removesuffix("\\")
    return text


def _literal(text: str, lines: list[str], indent: str) -> str:
    if not lines and "\n" not in text and not text.endswith('"'):
        return f'"""{text}"""'
    block = "".join(f"{indent}{_escaped(line)}\n" for line in lines)
    return f'"""{text}\n{chr(10) * bool(text and block)}{block}{indent}"""'


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"""', r"\"\"\"").replace("\r", "\\r").replace("\0", "\\0")
