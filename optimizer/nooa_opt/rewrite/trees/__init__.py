"""The layer that takes edits, merges and checks across a candidate's files."""
