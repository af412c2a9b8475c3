"""A shop's orders as interactions."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.arrow import as_pandas
from nearkin.recommend.usage.ids import column_of
from nearkin.recommend.usage.ratings import names_opinions, zero_is_no_use
from nearkin.recommend.usage.times import read_times
from nearkin.runtime.messages import warn


def without_cancelled(X: Any, weight: Any, dislike: Any) -> Any:
    """A table less its rows with a count of 0. A matrix, or a table without counts, stays."""
    if not (isinstance(X, pd.DataFrame) and weight in X and zero_is_no_use(weight, dislike)):
        return X
    is_zero = pd.to_numeric(X[weight], errors="coerce").isin([0])
    return X[~is_zero] if is_zero.any() else X


def net_orders(
    frame: Any,
    user: Any = "user",
    item: Any = "item",
    weight: Any = None,
    time: Any = None,
    date_order: str | None = None,
) -> Any:
    """Skip the rows that have no user, and take returns off purchases. Both get a warning.

    Parameters
    ----------
    frame : DataFrame
    user, item : column names
    weight : column name, optional
        Quantities, of which a negative one is a return. A column named like "rating" is left alone.
    time : column name, optional
        By default the rows are taken to be in order of time.
    date_order : "dmy" or "mdy", optional

    Returns
    -------
    DataFrame
        The purchases that stand. A return comes off its user's latest ones of that item and, with
        `time`, off no later one.

    Examples
    --------
    >>> orders = pd.DataFrame({"user": list("aab"), "item": list("xxy"), "n": [3, -1, 1]})
    >>> net_orders(orders, weight="n")["n"].tolist()
    [2, 1]
    """
    frame = as_pandas(frame)
    users = column_of(frame, user, "user")
    if (is_guest := users.isna() | (users.astype(object) == "")).any():
        warn(f"Skipped {is_guest.sum():,} of {len(frame):,} rows, which have no {user!r}.")
        frame = frame[~is_guest]
    if weight is None or names_opinions(weight):
        return frame
    amounts = pd.to_numeric(column_of(frame, weight, "weight"))
    if not (amounts < 0).any():
        return frame
    pairs = frame.groupby([user, column_of(frame, item, "item").name], observed=True, dropna=False)
    times = np.zeros(len(frame)) if time is None else read_times(frame, time, date_order)[0]
    order = np.lexsort(((amounts < 0).to_numpy(bool, na_value=False), times))
    pair, amount = pairs.ngroup().to_numpy()[order], amounts.iloc[order].reset_index(drop=True)
    is_returned = (amount.groupby(pair).transform("min") < 0).to_numpy()
    # What is left of a purchase is how far the running total stays above its level before it.
    running = amount.groupby(pair).cumsum()
    lowest = running[::-1].groupby(pair[::-1]).cummin()[::-1]
    left = (lowest - running + amount).clip(0, amount.clip(lower=0))
    net = left.groupby(pair).transform("sum")
    warn(
        f"Returns in {(amounts < 0).sum():,} of {len(frame):,} rows are taken off the purchases. "
        "Pairs of a user and an item with nothing left: "
        f"{len(np.unique(pair[is_returned & (net <= 0)])):,}."
    )
    back, frame = order.argsort(), frame.copy()
    frame[weight] = amount.mask(is_returned, left).to_numpy()[back]
    return frame[~(is_returned & (left == 0).to_numpy())[back]]
