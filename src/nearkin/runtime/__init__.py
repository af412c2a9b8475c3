"""How work runs: threads, compilation, memory, files, progress and messages."""
