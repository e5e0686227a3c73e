"""Runs a model's Python in this process. Its checks catch mistakes; they are no sandbox."""

from nooa.cells.session import ErrorFormatter, Session

__all__ = ["ErrorFormatter", "Session"]
