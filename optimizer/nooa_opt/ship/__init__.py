"""Puts a candidate into the user's hands."""
