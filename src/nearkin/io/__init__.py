"""Users' tables and model files."""
