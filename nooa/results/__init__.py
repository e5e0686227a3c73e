"""Reads a model's reply, and checks the result against the method's return type."""
