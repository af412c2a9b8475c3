"""KGMML: a discriminant embedding in a kernel's space, joined with a whitened linear embedding."""
