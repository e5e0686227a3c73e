"""The 20 largest of the capability tests."""

from dataclasses import replace

from nooa_tasks.builtin import capability
from nooa_tasks.suite import Suite


def load() -> Suite:
    suite = capability.load()
    return replace(suite, name="capability_stress", tasks=list(filter(capability.is_stress, suite.tasks)))
