"""Writes worked examples into a method's docstring."""

from collections.abc import Sequence
from typing import Any

import libcst as cst
import libcst.matchers as m

from nooa.examples import split_examples


def with_examples(source: str, method: str, examples: Sequence[tuple[dict[str, Any], Any]]) -> str:
    """`source` with these (arguments, result) pairs in place of the method's examples."""

    def rewrite(node: Any, _: Any) -> Any:
        text, _ = split_examples(node.get_docstring() or "", method)
        lines = [*text.splitlines(), ""]
        for arguments, result in examples:
            call = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
            pair = (f">>> await self.{method}({call})", repr(result))
            lines += [
                x.replace("\\", "\\\\").replace('"""', r"\"\"\"").replace("{", "{{").replace("}", "}}") for x in pair
            ]
        body = "\n".join(f"        {line}".rstrip() for line in lines).lstrip()
        return node.with_deep_changes(node.body.body[0].body[0], value=cst.SimpleString(f'"""{body}\n        """'))

    changed: Any = m.replace(cst.parse_module(source), m.FunctionDef(name=m.Name(method)), rewrite)
    return str(changed.code)
