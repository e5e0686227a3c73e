"""The built-in suites. Each module has a `load` function."""
