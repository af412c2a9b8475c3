"""From users' files to columns, from columns to features, and results back to files."""
