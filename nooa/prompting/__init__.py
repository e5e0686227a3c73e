"""Builds the requests that a model is sent."""
