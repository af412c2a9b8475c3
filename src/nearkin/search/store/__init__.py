"""The rows of a live index: their ids, changes and filters."""
