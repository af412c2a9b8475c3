"""From cells to values. Text is parsed, and a cell that has a type is taken as it is."""
