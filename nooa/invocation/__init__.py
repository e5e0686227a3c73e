"""Takes a call of an agent's method to its Python body or to a strategy."""
