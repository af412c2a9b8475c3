"""The tables that say why rows are as far apart as they are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array


class Reasons(NamedTuple):
    """For m pairs: the columns' `names`, the (m, columns) `shares`, and both rows' values."""

    names: Sequence[Any]
    shares: Array
    own: Sequence[Array]
    kin: Sequence[Array]

    def of_all_columns(self) -> Any:
        values = {
            f"{name} of {side}": cells
            for name, *both in zip(self.names, self.own, self.kin, strict=True)
            for side, cells in zip(("row", "kin"), both, strict=True)
        }
        shares = pd.DataFrame(self.shares, columns=self.names)
        return pd.concat([shares, pd.DataFrame(values)], axis=1)

    def largest(self, count: int) -> Any:
        """A column that adds nothing is no reason."""
        pairs, table = np.arange(len(self.shares)), {}
        own, kin = (np.array(side, object) for side in (self.own, self.kin))
        order = np.argsort(-self.shares, axis=1, kind="stable")[:, :count]
        for number, columns in enumerate(order.T, 1):
            shares = self.shares[pairs, columns]
            cells = (
                np.array(self.names, object)[columns],
                shares,
                own[columns, pairs],
                kin[columns, pairs],
            )
            for label, each in zip(("why", "share", "value", "kin_value"), cells, strict=True):
                table[f"{label}_{number}"] = pd.Series(each, dtype=each.dtype).where(shares > 0)
        return pd.DataFrame(table)
