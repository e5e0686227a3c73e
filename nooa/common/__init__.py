"""Small pieces that the rest of the runtime shares, and that import none of it."""
