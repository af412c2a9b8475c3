"""How work runs: threads, compilation, memory and progress. Imports nothing else of nearkin."""
