"""Text search that learns from clicks."""
