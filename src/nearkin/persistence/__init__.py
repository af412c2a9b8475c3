"""Model files: the archive, the schema of each saved type, and migrations."""
