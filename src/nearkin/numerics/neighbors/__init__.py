"""The nearest rows and the largest entries."""
