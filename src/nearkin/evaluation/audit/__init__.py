"""Finding the targets and pair labels that are likely to be wrong."""
