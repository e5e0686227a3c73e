"""Tasks, suites and scorers."""

from nooa_tasks.suite import Score, Scorer, Signature, Suite, SuiteError, Task

__all__ = ["Score", "Scorer", "Signature", "Suite", "SuiteError", "Task"]
