"""Fits a suite to an agent's entry method."""
