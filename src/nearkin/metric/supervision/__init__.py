"""What a distance learns from: one protocol, and a file for each kind."""
