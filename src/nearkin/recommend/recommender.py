"""Fitting the recommender."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, check_option, check_plain_rows, is_auto, seeded
from nearkin.numerics.arrays import Sparse
from nearkin.numerics.scaling import fit_scaler
from nearkin.recommend.interactions import Interactions, indices_of, number_ids
from nearkin.recommend.item_model import (
    KERNELS,
    ItemModel,
    ItemParameters,
    capped_histories,
    feature_kernel,
)
from nearkin.recommend.lists import ItemLists
from nearkin.recommend.tuning import tune_recommender
from nearkin.runtime.memory import require_memory
from nearkin.tables.units import has_mixed_units


class SimilarityRecommender(ItemLists):
    """Top-N recommendation from a sparse item similarity, learned as `SKLM` learns its graph.

    Each item is rebuilt from its most similar ones under a kernel between the items' users. With
    the weights A, and Di and Du the items' and users' counts, the default is::

        K = Di^-a X' Du^-b X Di^-a,    scores = X Di^-a A Di^p.

    Every "auto" is chosen on interactions held out of the training data, and kept in the attribute
    of the same name with a trailing underscore.

    Parameters
    ----------
    kernel : "degree", "linear", "cosine", "tanimoto", "mix" or a list of the first four
        "linear" is SLIM. "mix" and a list are mixed by MKLM's rule.
    l1 : float
    l2 : "auto" or float
        As in `SKLM`, in the kernel's units.
    item_power, user_power, popularity_power : "auto" or float
        a, b and p above. The first two belong to the "degree" kernel.
    feature_weight : "auto" or float
        The size of the item features' kernel, relative to that of the interactions.
    n_candidates : int
        Each item is rebuilt from at most this many others.
    user, item : column names
    weight : column name, True or None
        Ratings or counts: a table's column, or True for a matrix's values. By default every
        interaction counts the same.
    damping : "log" or None
        "log" turns a weight w into log2(1 + w), so that large counts do not drown the rest.
    max_history : int
        A longer history is thinned to this for learning. It is used whole for recommending.
    tol, max_iter, random_state, n_jobs, verbose
        As in `SKLM` and `KGMML`.

    Attributes
    ----------
    users_, items_ : pandas.Index
    histories_ : sparse array of shape (n_users, n_items)
        The interactions, after damping.
    similarity_ : sparse array of shape (n_items, n_items)
        A transposed: row j holds the weights that rebuild item j.
    weights_ : sparse array of shape (n_items, n_items)
        Entry (i, j) is what having used item i adds to the score of item j.
    popular_order_ : array of shape (n_items,)
        The items' numbers, from the most used.
    kernel_weights_ : array
    l2_, item_power_, user_power_, popularity_power_, feature_weight_
        The values used.

    Examples
    --------
    >>> used = pd.DataFrame({"user": list("aabbc"), "item": ["tea", "milk", "tea", "milk", "tea"]})
    >>> SimilarityRecommender().fit(used).recommend(["c"])[["user", "item", "rank"]]
      user  item  rank
    0    c  milk     1
    """

    def __init__(
        self,
        kernel: str | Sequence[str] = "degree",
        l1: float = 0.0,
        l2: float | str = "auto",
        *,
        item_power: float | str = "auto",
        user_power: float | str = "auto",
        popularity_power: float | str = "auto",
        feature_weight: float | str = "auto",
        n_candidates: int = 200,
        user: Any = "user",
        item: Any = "item",
        weight: Any = None,
        damping: str | None = "log",
        max_history: int = 2500,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.l1 = l1
        self.l2 = l2
        self.item_power = item_power
        self.user_power = user_power
        self.popularity_power = popularity_power
        self.feature_weight = feature_weight
        self.n_candidates = n_candidates
        self.user = user
        self.item = item
        self.weight = weight
        self.damping = damping
        self.max_history = max_history
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, item_features: Any = None) -> Self:
        """Learn from interactions.

        Parameters
        ----------
        X : DataFrame with a row for each interaction, or sparse matrix of shape (users, items)
            The rows of a Dask DataFrame are gathered, and its cluster solves the blocks of items.
        y : ignored
        item_features : DataFrame indexed by item, or matrix with a row for each column of X
            Numbers that describe the items. An item listed here can be recommended before anybody
            has used it.
        """
        with self._fitting():
            start = self._check_parameters()
            X, cluster = gathered(X)
            data = self._interactions(X)
            features = None
            if item_features is not None:
                data, features = _with_features(data, item_features, sparse.issparse(X))
            job = f"{self.n_candidates:,} candidates for each of {len(data.items):,} items"
            count = min(self.n_candidates, len(data.items))
            require_memory(5 * len(data.items) * count + count**2, job, "Lower n_candidates.")
            self.users_, self.items_, self.histories_ = data.users, data.items, data.matrix
            self.histories_.data = self._damped(self.histories_.data).astype(np.float32)
            counts = np.bincount(self.histories_.indices, minlength=len(self.items_))
            self.popular_order_ = np.argsort(-counts, kind="stable")

            training = capped_histories(self.histories_, self.max_history)
            parameters = self._choose(training, features, start)
            model = ItemModel(training, features)
            fit = model.fit(parameters, cluster=cluster)
            power = parameters.popularity_power
            self.popularity_power_ = 0.75 * fit.item_power if power is None else power
            self.weights_ = model.scoring_weights(fit, self.popularity_power_).copy()
            self.similarity_, self.kernel_weights_, self.l2_ = fit.A.T, fit.kernel_weights, fit.l2
            self.item_power_, self.user_power_ = parameters.item_power, parameters.user_power
            self.feature_weight_ = parameters.feature_weight
        return self

    def _check_parameters(self) -> ItemParameters:
        """The parameters that were given, and first guesses for the rest."""
        is_listed = isinstance(self.kernel, list | tuple) and len(self.kernel)
        kernels: Any = (
            self.kernel if is_listed else KERNELS if self.kernel == "mix" else [self.kernel]
        )
        for name in kernels:
            check_option("kernel", name, *KERNELS, *(() if is_listed else ("mix",)))
        check_option("damping", self.damping, "log", None)
        check_number("l1", self.l1)
        check_number("tol", self.tol, above=True)
        for name in ("n_candidates", "max_history", "max_iter"):
            check_number(name, getattr(self, name), low=1, whole=True)
        for name in ("l2", "feature_weight"):
            check_number(name, getattr(self, name), "auto")
        for name in ("item_power", "user_power", "popularity_power"):
            check_number(name, getattr(self, name), "auto", low=-2, high=2)
        given = {
            name: value
            for name, value in self.get_params().items()
            if name in ItemParameters.__dataclass_fields__ and not is_auto(value)
        }
        return ItemParameters(tuple(kernels), **given)

    def _interactions(self, X: Any) -> Interactions:
        if sparse.issparse(X):
            data = Interactions.from_matrix(X, bool(self.weight))
        elif isinstance(X, pd.DataFrame):
            data = Interactions.from_table(X, self.user, self.item, self.weight)
        else:
            raise ValueError(f"X must be a DataFrame or a sparse matrix; got {type(X).__name__}.")
        if not data.matrix.data.any():
            raise ValueError("There are no interactions to learn from.")
        return data

    def _choose(self, X: Sparse, features: Sparse | None, start: ItemParameters) -> ItemParameters:
        applies = {
            "ridge": is_auto(self.l2),
            "item_power": is_auto(self.item_power) and start.kernels == ("degree",),
            "user_power": is_auto(self.user_power) and start.kernels == ("degree",),
            "feature_weight": is_auto(self.feature_weight) and features is not None,
        }
        free = [name for name, is_free in applies.items() if is_free]
        has_power = not {"degree", "cosine"}.isdisjoint(start.kernels)
        if free or (has_power and start.popularity_power is None):
            return tune_recommender(X, features, start, free, seeded(self.random_state))
        return start


def _with_features(
    data: Interactions, features: Any, by_position: bool
) -> tuple[Interactions, Sparse]:
    if isinstance(features, pd.DataFrame):
        number_ids(features.index.to_series(name="item_features.index"))
        if features.index.has_duplicates:
            repeated = features.index[features.index.duplicated()].tolist()[0]
            raise ValueError(f"item_features describes item {repeated!r} twice.")
        if (indices_of(features.index, data.items) < 0).all():
            raise ValueError("The index of item_features holds none of the items' ids.")
        data = data.with_items(features.index)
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
    return data, feature_kernel(rows, indices, len(data.items))
