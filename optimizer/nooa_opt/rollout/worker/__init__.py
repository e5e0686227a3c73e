"""The code that runs inside worker processes. It never sees keys or expected answers."""
