"""Short messages to an online shop, each with one of 24 intents. Model-written and model-labelled."""

from pathlib import Path

from nooa_tasks.builtin.tickets import read_messages
from nooa_tasks.suite import Suite


def load() -> Suite:
    return read_messages(Path(__file__).with_suffix(".csv"), "message")
