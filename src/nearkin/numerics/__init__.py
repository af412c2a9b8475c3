"""Arrays in, arrays out. No estimators, tables or files."""
