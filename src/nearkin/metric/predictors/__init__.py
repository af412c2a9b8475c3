"""Estimators that answer with a learned distance."""
