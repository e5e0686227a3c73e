"""The free checks that a proposal passes before any rollout is paid for."""

import ast
from collections.abc import Sequence

from pyflakes.checker import Checker
from pyflakes.messages import UndefinedName

from nooa_tasks import Signature, Task


class Gates:
    def __init__(
        self,
        seed: str,
        entry: Signature,
        tasks: Sequence[Task],
        *,
        models: Sequence[str] = (),
        only: Sequence[str] = (),
        freeze: Sequence[str] = (),
    ) -> None:
        self.entry = entry
        self._seen = {ast.dump(ast.parse(seed))}

    def remember(self, source: str) -> None:
        """Count `source` as tried, so that it is a duplicate from now on."""
        self._seen.add(ast.dump(ast.parse(source)))

    def objection(self, source: str, parent: str) -> str | None:
        """Why `source`, a rewrite of `parent`, may not run; None if it may."""
        try:
            tree = ast.parse(source)
        except SyntaxError as error:
            return f"Line {error.lineno} does not parse: {error.msg}."
        if ast.dump(tree) in self._seen:
            return "This file has been tried already."
        for message in Checker(tree).messages:
            if isinstance(message, UndefinedName):
                return f"Line {message.lineno}: {message.message % message.message_args}."
        if not any(getattr(node, "name", "") == self.entry.method for node in ast.walk(tree)):
            return f"The entry method {self.entry.name} is gone."
        return None
