"""Which rows describe one subject. Split between folds, they would give each other away."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.console import note
from nearkin.io.cells import as_labels
from nearkin.io.columns import MANY_IDS, NUMBER
from nearkin.io.encoder import TableEncoder
from nearkin.numerics.arrays import Array


def subjects_of(frame: Any, encoder: TableEncoder) -> Array:
    """A number for each row, shared by rows with one id, or else by copies of a measured row."""
    n = len(frame)
    for name in (c.name for c in encoder.columns_ if c.names_subjects):
        codes, texts = as_labels(frame[name])
        if texts[0] == "":
            codes = np.where(codes == 0, len(texts) + np.arange(n), codes)
        if MANY_IDS <= len(np.unique(codes)) < n:
            note(f"Rows with the same {name!r} stay in one fold, so the errors are for new ones.")
            return codes

    values = encoder.parse_numbers(frame)
    codes = pd.factorize(pd.util.hash_pandas_object(values, index=False))[0]
    distinct = codes.max() + 1
    # Rows of a few codes repeat by chance, and will among new rows too. Measurements do not.
    numbers = (values[c.name] for c in encoder.columns_ if c.role == NUMBER)
    log_choices = sum(np.log(max(column.nunique(), 1)) for column in numbers)
    if MANY_IDS <= distinct < n and log_choices > 2 * np.log(n):
        note(f"{n - distinct:,} of the rows repeat another, and stay in its fold.")
        return np.asarray(codes)
    return np.arange(n)
