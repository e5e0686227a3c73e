"""Tasks, suites and scorers."""

from nooa_tasks.inputs import Hosted, Live, action
from nooa_tasks.services import Finished, Services
from nooa_tasks.simulated import SimulatedUser
from nooa_tasks.suite import Score, Scorer, Signature, Suite, SuiteError, Task, Turn

__all__ = [
    "Finished",
    "Hosted",
    "Live",
    "Score",
    "Scorer",
    "Services",
    "Signature",
    "SimulatedUser",
    "Suite",
    "SuiteError",
    "Task",
    "Turn",
    "action",
]
