"""Folds that keep subjects together, scores beside the plain answer, and significance."""
