"""A distance at work: an index of kin, their reasons, and records that match."""
