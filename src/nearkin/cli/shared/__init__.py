"""What the commands have in common: options, saved models and what they print."""
