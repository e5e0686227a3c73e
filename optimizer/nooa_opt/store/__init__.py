"""What a run keeps on disk: a journal in SQLite and an archive in git."""
