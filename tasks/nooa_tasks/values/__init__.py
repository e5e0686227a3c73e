"""Converts the text of cells to typed values, by the JSON schema of an annotation."""
