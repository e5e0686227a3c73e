"""Views of a run, for the terminal, for notebooks and as one HTML page."""
