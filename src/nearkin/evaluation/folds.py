"""Folds that keep each subject together. Split up, its rows would give each other away."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.numerics.arrays import Array, indicators
from nearkin.numerics.graph.spectral import component_labels
from nearkin.numerics.sampling import deal_folds
from nearkin.runtime.messages import logger
from nearkin.tables.cells import as_labels
from nearkin.tables.encode.columns import ASKED, MANY_IDS, NUMBER
from nearkin.tables.encode.encoder import TableEncoder, as_frame
from nearkin.tables.encode.roles import fit_and_tell
from nearkin.tables.target import split_target
from nearkin.validation import check_number


def subject_folds(table: Any, target: str, folds: int = 5, *, encoder: Any = None) -> Any:
    """The folds of `evaluate`: stratified, repeatable, and with each subject in one.

    Rows are of one subject if they share an id, of which there are at least 20, or else if they
    are copies of a measured row.

    Parameters
    ----------
    table : DataFrame
    target : column name
    folds : int
    encoder : TableEncoder, optional
        Its options say what the columns are, such as ``TableEncoder(ids=["patient"])``.

    Returns
    -------
    Series
        Each row's fold, or -1 if it has no label. scikit-learn's `PredefinedSplit` takes it.
    """
    frame, labels = split_target(as_frame(table).reset_index(drop=True), str(target))
    fitted = fit_and_tell(encoder, frame)
    subjects = subjects_of(frame, fitted.parse_numbers(frame), fitted)
    numbers = np.full(len(table), -1)
    numbers[frame.index] = assign_folds(np.asarray(labels, object), folds, subjects)
    return pd.Series(numbers, getattr(table, "index", None), name="fold")


def assign_folds(y: Array, n_folds: int, subjects: Array) -> Array:
    """A repeatable, stratified fold number for each row. Rows of one subject share theirs."""
    check_number("folds", n_folds, low=2, whole=True)
    if (count := len(np.unique(subjects))) < 2 * n_folds:
        what = "rows" if count == len(y) else "groups of rows"
        raise ValueError(f"{count} {what} are too few for {n_folds} folds.")
    codes = np.unique(y, return_inverse=True)[1]
    return deal_folds(codes, n_folds, np.random.default_rng(0), subjects)


def held_out_share(folds: Array) -> Array:
    """Flags the rows of about two folds in five, for a job that takes one split."""
    return np.asarray(folds < max((folds.max() + 1) * 2 // 5, 1))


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
        logger.info(f"Rows with the same {names} stay in one fold, so the errors are for new ones.")
        return joined

    codes = pd.factorize(pd.util.hash_pandas_object(values, index=False))[0]
    distinct = codes.max() + 1
    # Rows of a few codes repeat by chance, and will among new rows too. Measurements do not.
    numbers = (values[c.name] for c in encoder.columns_ if c.role == NUMBER)
    log_choices = sum(np.log(max(column.nunique(), 1)) for column in numbers)
    if MANY_IDS <= distinct < n and log_choices > 2 * np.log(n):
        logger.info(f"{n - distinct:,} of the rows repeat another, and stay in its fold.")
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
    asked = [column for column in found if column.exclusion == ASKED]
    return {column.name: found[column] for column in asked or found}


def _joined(ids: list[Array]) -> Array:
    """Groups of rows that share any id, directly or through other rows."""
    members = sparse.hstack([indicators(codes, codes.max() + 1) for codes in ids])
    return component_labels(sparse.block_array([[None, members], [members.T, None]]))[: len(ids[0])]
