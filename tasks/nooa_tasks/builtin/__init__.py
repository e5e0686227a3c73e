"""The built-in suites.

Each is a module whose docstring's first line describes it, with `load() -> Suite`, or `load(data_dir: Path | None)`
if it can read its data from a folder. One that is also a folder format has `recognises(folder: Path) -> bool`.
"""
