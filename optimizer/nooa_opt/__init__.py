"""Rewrites an agent's source file for a better score or a lower cost."""
