"""KGMML: a class part in a kernel's space, an open part on the columns, and the two joined."""
