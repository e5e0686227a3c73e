"""Reads worked examples out of a docstring, so that they can be sent as earlier turns.

    >>> await self.route(message='Where is my parcel?')
    'shipping'

The call and its result take one line each and hold literals. Anything else stays text.
"""

import ast
import re
from dataclasses import dataclass
from typing import Any

_EXAMPLE = re.compile(r"^[ \t]*>>> (?:await )?(?P<call>[\w.]+\(.*\))[ \t]*\n[ \t]*(?P<result>\S.*)$\n?", re.M)


@dataclass(frozen=True)
class Example:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


def split_examples(docstring: str, method: str) -> tuple[str, list[Example]]:
    """The docstring without its examples of `method`, and those examples. Doubled braces in them are single."""
    examples = []

    def take(match: re.Match[str]) -> str:
        call, result = (match[part].replace("{{", "{").replace("}}", "}") for part in ("call", "result"))
        try:
            node = ast.parse(call, mode="eval").body
            if not isinstance(node, ast.Call) or ast.unparse(node.func).rpartition(".")[2] != method:
                return match[0]
            kwargs = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}
            examples.append(Example(tuple(map(ast.literal_eval, node.args)), kwargs, ast.literal_eval(result)))
        except (SyntaxError, ValueError, TypeError):
            return match[0]
        return ""

    return _EXAMPLE.sub(take, docstring).rstrip(), examples
