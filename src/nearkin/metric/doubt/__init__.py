"""Labels and marks that may be wrong or partial, judged by what the rest say of them."""
