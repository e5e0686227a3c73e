"""Skills: a guide with tools, of which a prompt holds one line until the model asks for more."""

import inspect
from typing import Any

from nooa.agentdoc import doc, hidden, interface, spec


@spec(expand=False)
class Skill:
    """Subclass it (the docstring is the guide, public methods are the tools), or wrap an object or a text."""

    # Subclasses often leave out `super().__init__()`.
    _wrapped: Any = None
    _content: str | None = None
    _name: str | None = None
    _agent: Any = None

    def __init__(self, obj: object = None, *, content: str | None = None, name: str | None = None) -> None:
        if obj is not None and content is not None:
            raise ValueError("A skill wraps an object or a text, not both.")
        if type(self) is Skill and obj is None and content is None:
            raise ValueError("Give Skill an object or content=, or subclass it.")
        self._wrapped, self._content, self._name = obj, content, name

    @hidden
    def attach(self, agent: Any) -> None:
        """Called when the skill becomes an attribute of an agent."""
        self._agent = agent

    @hidden
    def detach(self) -> None:
        """Called when the skill leaves its agent."""
        self._agent = None

    def __getattr__(self, name: str) -> Any:
        if self._wrapped is None or name.startswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._wrapped, name)

    def __agentdoc__(self, concise: bool) -> str:
        if self._wrapped is not None:
            return doc(self._wrapped, concise=concise)
        return "\n\n".join(
            filter(None, [self._summary() if concise else self._guide(), interface(self, concise=concise)])
        )

    def __repr__(self) -> str:
        return f"<skill {self._name or type(self).__name__}: {self._summary()} (read doc() of it before use)>"

    def _guide(self) -> str:
        return inspect.cleandoc(self._content or (self if self._wrapped is None else self._wrapped).__doc__ or "")

    def _summary(self) -> str:
        return self._guide().partition("\n")[0]
