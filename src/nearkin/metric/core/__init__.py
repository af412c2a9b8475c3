"""The kernel ridge regression at the centre of every supervised fit. Start at `regression.py`."""
