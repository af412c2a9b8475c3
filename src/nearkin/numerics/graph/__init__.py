"""Spectra, cuts and diffusion on sparse graphs."""
