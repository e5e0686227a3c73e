"""Takes a candidate into production, and production back into a suite."""
