"""Which rows describe one subject. Split between folds, they would give each other away."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.cli.console import note
from nearkin.io.cells import as_labels
from nearkin.io.columns import AS_ASKED, MANY_IDS, NUMBER
from nearkin.io.encoder import TableEncoder
from nearkin.numerics.arrays import Array, indicators
from nearkin.numerics.spectral import pieces_of


def subjects_of(frame: Any, values: Any, encoder: TableEncoder) -> Array:
    """A number for each row, shared by rows with one id, or else by copies of a measured row.

    `values` is the encoder's `parse_numbers` of the frame.
    """
    n, ids = len(frame), _repeated_ids(frame, encoder)
    if ids:
        joined = _joined(list(ids.values()))
        if len(np.unique(joined)) < MANY_IDS:  # as when every patient sees several doctors
            finest = max(ids, key=lambda name: ids[name].max())
            ids, joined = {finest: ids[finest]}, ids[finest]
        names = " or ".join(map(repr, ids))
        note(f"Rows with the same {names} stay in one fold, so the errors are for new ones.")
        return joined

    codes = pd.factorize(pd.util.hash_pandas_object(values, index=False))[0]
    distinct = codes.max() + 1
    # Rows of a few codes repeat by chance, and will among new rows too. Measurements do not.
    numbers = (values[c.name] for c in encoder.columns_ if c.role == NUMBER)
    log_choices = sum(np.log(max(column.nunique(), 1)) for column in numbers)
    if MANY_IDS <= distinct < n and log_choices > 2 * np.log(n):
        note(f"{n - distinct:,} of the rows repeat another, and stay in its fold.")
        return np.asarray(codes)
    return np.arange(n)


def _repeated_ids(frame: Any, encoder: TableEncoder) -> dict[str, Array]:
    """The id columns that name many subjects, some of them twice. Those asked for come alone."""
    found = {}
    for column in (column for column in encoder.columns_ if column.names_subjects):
        codes, texts = as_labels(frame[column.name])
        if texts[0] == "":
            codes = np.where(codes == 0, len(texts) + np.arange(len(codes)), codes)
        if MANY_IDS <= len(np.unique(codes)) < len(codes):
            found[column] = np.unique(codes, return_inverse=True)[1]
    asked = [column for column in found if column.note == AS_ASKED]
    return {column.name: found[column] for column in asked or found}


def _joined(ids: list[Array]) -> Array:
    """Groups of rows that share any id, directly or through other rows."""
    members = sparse.hstack([indicators(codes, codes.max() + 1) for codes in ids])
    return pieces_of(sparse.block_array([[None, members], [members.T, None]]))[: len(ids[0])]
