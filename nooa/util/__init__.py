"""Conveniences for short scripts."""
