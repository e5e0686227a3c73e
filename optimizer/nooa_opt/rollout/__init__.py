"""Runs candidates on tasks, in confined workers."""
