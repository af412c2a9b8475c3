"""Objectives and the methods that minimise them."""
