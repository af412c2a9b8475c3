"""Similarity graphs learned without labels, and the clustering and propagation built on them."""
