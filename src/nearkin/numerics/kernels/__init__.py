"""Kernel functions, and explicit features for them."""
