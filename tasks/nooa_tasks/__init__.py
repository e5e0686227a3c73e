"""Tasks, suites and scorers."""

from nooa_tasks.inputs import Hosted, Live, action
from nooa_tasks.services import Finished, Services
from nooa_tasks.suite import Score, Scorer, Signature, Suite, SuiteError, Task

__all__ = [
    "Finished",
    "Hosted",
    "Live",
    "Score",
    "Scorer",
    "Services",
    "Signature",
    "Suite",
    "SuiteError",
    "Task",
    "action",
]
