"""The choices made without labels: scaling, kernel, penalties, weights and partition."""
