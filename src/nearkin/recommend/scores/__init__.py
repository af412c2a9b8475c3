"""From histories to the scores of items, and their parts."""
