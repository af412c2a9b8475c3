"""Positive definite matrices, scatter matrices, discriminants and ridge regression."""
