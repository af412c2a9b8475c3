"""The choices that are made on held-out training rows."""
