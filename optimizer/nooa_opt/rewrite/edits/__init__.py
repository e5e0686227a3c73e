"""Applies and merges edits to one file, with libcst."""

from nooa_opt.rewrite.edits.apply import apply_reply

__all__ = ["apply_reply"]
