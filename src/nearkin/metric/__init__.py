"""Distances learned from labels or pairs, and the classifiers built on them."""
