"""Records as tokens and amounts, and the comparisons of two."""
