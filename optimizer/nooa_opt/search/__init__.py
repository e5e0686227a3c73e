"""The loop, the race, the front and the verdict."""
