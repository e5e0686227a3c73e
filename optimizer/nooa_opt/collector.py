"""Keeps Python's garbage collector out of work that makes many lasting objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large suite or run is millions of lasting objects, so looking for cycles as they are made is wasted."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.freeze()  # With unfreeze, this moves them to the oldest generation without a look at each.
            gc.unfreeze()
            gc.enable()
