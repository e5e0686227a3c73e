"""ARC-AGI-2 grid puzzles: search on its training set, test on its evaluation set.

By the ARC Prize Foundation (Chollet et al. 2025), Apache-2.0. The data comes with arckit.
"""

from nooa_tasks.builtin.arc import from_arckit
from nooa_tasks.suite import Suite


def load() -> Suite:
    return from_arckit("arc2", "arcagi2")
