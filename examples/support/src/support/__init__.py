"""The support desk of an online shop."""
