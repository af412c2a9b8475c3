"""Folds that keep each subject together. Split up, its rows would give each other away."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.validation import check_number
from nearkin.numerics.arrays import Array
from nearkin.numerics.repeats import copy_groups
from nearkin.numerics.sampling import deal_folds, joined_groups
from nearkin.runtime.messages import logger
from nearkin.tables.encode.encoder import unfitted
from nearkin.tables.encode.subjects import FEWEST_SUBJECTS
from nearkin.tables.frames import as_frame
from nearkin.tables.target import find_task, split_target, strata_of, tame_rows


def subject_folds(
    table: Any, target: str, folds: int = 5, *, task: str | None = None, encoder: Any = None
) -> Any:
    """The folds of `evaluate`: stratified, repeatable, and with each subject in one.

    Rows are of one subject if they share a value in a column of subjects (see
    `TableEncoder.subjects`), or are copies of a measured row.

    Parameters
    ----------
    table : DataFrame
    target : column name
    folds : int
    task : "classes", "numbers" or "labels", optional
    encoder : TableEncoder, optional
        Its options say what the columns are, such as ``TableEncoder(ids=["patient"])``.

    Returns
    -------
    Series
        Each row's fold, or -1 if it has no label. scikit-learn's `PredefinedSplit` takes it.
    """
    whole = as_frame(table).reset_index(drop=True)
    frame, labels = split_target(whole, str(target), find_task(whole, str(target), task))
    (frame, labels), fitted = tame_rows(frame, labels), unfitted(encoder)
    X = fitted.fit_transform(frame, labels)
    subjects = with_copies(fitted.subjects(frame), copies_in(np.asarray(X)), len(X))
    numbers = np.full(len(table), -1)
    numbers[frame.index] = assign_folds(np.asarray(labels), folds, subjects)
    return pd.Series(numbers, getattr(table, "index", None), name="fold")


def assign_folds(y: Array, n_folds: int, subjects: Array) -> Array:
    """A repeatable, stratified fold number for each row. Rows of one subject share theirs."""
    check_number("folds", n_folds, low=2, whole=True)
    if (count := len(np.unique(subjects))) < 2 * n_folds:
        what = "rows" if count == len(y) else "groups of rows"
        raise ValueError(f"{count} {what} are too few for {n_folds} folds.")
    return deal_folds(strata_of(y), n_folds, np.random.default_rng(0), subjects)


def held_out_share(folds: Array) -> Array:
    """Flags the rows of about two folds in five, for a job that takes one split."""
    return np.asarray(folds < max((folds.max() + 1) * 2 // 5, 1))


def copies_in(X: Array) -> Array | None:
    """A number that each row shares with its copies, if those are to stay in one fold."""
    copies = copy_groups(X)
    if copies is None or copies.max() + 1 < FEWEST_SUBJECTS:
        return None
    logger.info(f"Rows that repeat another, and stay in its fold: {len(X) - copies.max() - 1:,}.")
    return copies


def with_copies(subjects: Array | None, copies: Array | None, n: int) -> Array:
    """A number for each of n rows, which it shares with its subject's rows and with its copies."""
    joined = joined_groups(subjects, copies)
    if joined is not None and joined.max() + 1 >= FEWEST_SUBJECTS:
        return joined
    return np.arange(n) if subjects is None else subjects
