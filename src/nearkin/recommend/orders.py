"""A shop's orders as interactions."""

from typing import Any

import pandas as pd

from nearkin.inputs.arrow import as_pandas
from nearkin.recommend.interactions import column_of
from nearkin.runtime.messages import warn


def net_orders(frame: Any, user: Any = "user", item: Any = "item", weight: Any = None) -> Any:
    """Skip the rows that have no user, and take returns off purchases. Both get a warning.

    Parameters
    ----------
    frame : DataFrame
    user, item : column names
    weight : column name, optional
        Quantities, of which a negative one is a return.

    Returns
    -------
    DataFrame
        A user's rows for an item that was returned become one, or none if nothing was kept.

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
    if weight is None:
        return frame
    amounts = pd.to_numeric(column_of(frame, weight, "weight"))
    if not (amounts < 0).any():
        return frame
    keys = [frame[user], column_of(frame, item, "item")]
    by_pair = amounts.groupby(keys, observed=True, dropna=False, sort=False)
    is_returned, net = by_pair.transform("min") < 0, by_pair.transform("sum")
    stands_for_pair = is_returned & (by_pair.cumcount() == 0)
    n_undone = (stands_for_pair & (net <= 0)).sum()
    warn(
        f"Returns in {(amounts < 0).sum():,} of {len(frame):,} rows are taken off the purchases. "
        f"Pairs of a user and an item with nothing left: {n_undone:,}."
    )
    frame = frame.copy()
    frame[weight] = amounts.mask(is_returned, net)
    return frame[~is_returned | (stands_for_pair & (net > 0))]
