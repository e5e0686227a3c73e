"""Finds a suite and makes tasks of its files."""
