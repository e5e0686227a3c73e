"""Runs candidates on tasks: confined workers, and the broker that every model call passes."""
