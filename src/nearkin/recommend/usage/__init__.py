"""Who used which item, when, and how much: from rows to histories."""
