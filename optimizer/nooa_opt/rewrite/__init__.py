"""Source edits with libcst, and the free checks on them."""
