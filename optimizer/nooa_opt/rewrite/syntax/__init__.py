"""Reads source files, and changes nothing."""
