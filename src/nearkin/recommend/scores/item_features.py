"""Numbers that describe the items, as one more kernel."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.inputs.validation import check_plain_rows
from nearkin.numerics.arrays import Array, Rows, Sparse, compact, squared_norms, unit_rows
from nearkin.numerics.neighbors.approximate import search
from nearkin.numerics.scaling import fit_scaler
from nearkin.recommend.usage.ids import indices_of, number_ids
from nearkin.recommend.usage.interactions import Interactions
from nearkin.tables.units import has_mixed_units

_FEATURE_NEIGHBOURS = 50


def with_features(
    data: Interactions, features: Any, by_position: bool
) -> tuple[Interactions, Sparse]:
    """The rows, numbered among all the items that are used or described, and the kernel."""
    if isinstance(features, pd.DataFrame):
        number_ids(features.index.to_series(name="item_features.index"))
        if features.index.has_duplicates:
            repeated = features.index[features.index.duplicated()].tolist()[0]
            raise ValueError(f"item_features describes item {repeated!r} twice.")
        if (indices_of(features.index, data.items) < 0).all():
            raise ValueError("The index of item_features holds none of the items' ids.")
        unused = features.index[indices_of(features.index, data.items) < 0]
        if len(unused):
            data = data.among(data.users, number_ids(pd.Series(data.items.append(unused)))[1])
        indices = indices_of(features.index, data.items)
    elif by_position and np.shape(features)[:1] == data.items.shape:
        indices = np.arange(len(data.items))
    else:
        raise ValueError(
            "item_features must be a DataFrame indexed by item or, if X is a matrix, have a row "
            "for each of its columns."
        )
    rows = check_plain_rows(features)
    rows = fit_scaler(rows, "range" if has_mixed_units(rows) else None)(rows)
    return data, _feature_kernel(rows, indices, len(data.items))


def _feature_kernel(features: Rows, indices: Array, n_items: int) -> Sparse:
    """The cosines of each item with its most similar ones. Row i describes item `indices[i]`."""
    described = np.flatnonzero(squared_norms(features))
    described = described[np.argsort(indices[described])]
    indices, k = indices[described], min(_FEATURE_NEIGHBOURS, len(described) - 1)
    if k < 1:
        raise ValueError("item_features must describe at least two items by more than zeros.")
    distances, found = search(unit_rows(features[described]), None, k, "Comparing features")
    cosines: Any = (1 - distances.ravel() ** 2 / 2).round(6).clip(0)
    K = sparse.csr_array((cosines, (indices.repeat(k), indices[found.ravel()])), (n_items, n_items))
    own = sparse.csr_array((np.ones(len(indices)), (indices, indices)), K.shape)
    return compact(K.maximum(K.T) + own)
