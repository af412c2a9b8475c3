"""Estimators that learn a distance."""
