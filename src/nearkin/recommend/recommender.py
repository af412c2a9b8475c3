"""Fitting the recommender."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, check_option, is_auto, seeded
from nearkin.numerics.arrays import Sparse
from nearkin.recommend.lists import ItemLists
from nearkin.recommend.scores.blend import Blend
from nearkin.recommend.scores.item_features import with_features
from nearkin.recommend.scores.item_model import (
    KERNELS,
    ItemModel,
    ItemParameters,
    ItemWeights,
    capped_histories,
    padded,
)
from nearkin.recommend.tuning.blend_search import HALF_LIVES, tune_blend
from nearkin.recommend.tuning.held_out import Earlier, random_parts
from nearkin.recommend.tuning.item_search import tune_recommender
from nearkin.recommend.tuning.onward_search import for_two_steps, tune_onward
from nearkin.recommend.usage.histories import Habits, Occasions, by_popularity
from nearkin.recommend.usage.ids import warn_of_respellings
from nearkin.recommend.usage.interactions import Interactions
from nearkin.recommend.usage.orders import without_cancelled
from nearkin.recommend.usage.ratings import rating_scale
from nearkin.recommend.usage.times import Clock, horizon_of, read_moments
from nearkin.runtime.memory import require_memory
from nearkin.tables.parse.dates import DATE_ORDERS


class SimilarityRecommender(ItemLists):
    """Top-N recommendation from a sparse item similarity, learned as `SKLM` learns its graph.

    Each item is rebuilt from its most similar ones under a kernel between the items' users. With
    the weights A, and Di and Du the items' and users' counts, the default is::

        K = Di^-a X' Du^-b X Di^-a,    scores = X Di^-a A Di^p.

    A user's best unseen items then join the history for a second step. With `time` or `repeats`,
    the result is blended with recent popularity and the user's own habits.

    Every "auto" is settled on the training data, and kept in the attribute of the same name with a
    trailing underscore.

    Parameters
    ----------
    kernel : "degree", "linear", "cosine", "tanimoto", "mix" or a list of the first four
        "linear" is SLIM. "mix" and a list are mixed by MKLM's rule.
    l1 : float
    l2 : "auto" or float
        As in `SKLM`, in the kernel's units.
    item_power, user_power, popularity_power : "auto" or float
        a, b and p above. The first two belong to the "degree" kernel.
    onward : "auto" or float
        The weight of the second step, which 0 leaves out. "auto" is 0, 0.75 or 1.5 for the "degree"
        kernel, and 0 for the others.
    feature_weight : "auto" or float
        The size of the item features' kernel, relative to that of the interactions.
    n_candidates : int
        Each item is rebuilt from at most this many others.
    user, item : column names
    weight : column name, True or None
        Ratings or counts: a table's column, or True for a matrix's values. By default every
        interaction counts the same.
    dislike : "auto", float or None
        Weights are ratings, and one of at most this is a dislike. With None they are counts. "auto"
        is the middle of the scale, if the weights look like ratings.
    time : column name, optional
        Dates, text that spells them, or numbers. Recent rows then count for more.
    half_life : "auto" or float
        Of the items in a history: in days, or in the unit of a column of numbers.
    date_order : "dmy" or "mdy", optional
        For text such as 01/02/2024.
    repeats : bool
        Rank the items that a user has used, too.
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
        The interactions, after damping. A dislike is a stored 0.
    similarity_ : sparse array of shape (n_items, n_items)
        A transposed: row j holds the weights that rebuild item j.
    weights_ : sparse array of shape (n_items, n_items)
        Entry (i, j) is what having used item i adds to the score of item j in one step.
    popular_order_ : array of shape (n_items,)
        The items' numbers, from the most used.
    unrated_ : float or None
        A rating such as 0 that was found to mean "used, but not rated".
    kernel_weights_ : array
    feature_kernel_ : sparse array or None
        The cosines of the items' features.
    occasions_, habits_, blend_
        With `time` or `repeats`: when each pair was used, the decayed counts, and their weights.
    l2_, item_power_, user_power_, popularity_power_, onward_, feature_weight_, dislike_, half_life_
        The values used.

    Examples
    --------
    >>> import pandas as pd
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
        onward: float | str = "auto",
        feature_weight: float | str = "auto",
        n_candidates: int = 200,
        user: Any = "user",
        item: Any = "item",
        weight: Any = None,
        dislike: float | str | None = "auto",
        time: Any = None,
        half_life: float | str = "auto",
        date_order: str | None = None,
        repeats: bool = False,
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
        self.onward = onward
        self.feature_weight = feature_weight
        self.n_candidates = n_candidates
        self.user = user
        self.item = item
        self.weight = weight
        self.dislike = dislike
        self.time = time
        self.half_life = half_life
        self.date_order = date_order
        self.repeats = repeats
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
            rows, clock = self._rows(X)
            warn_of_respellings(rows.users, self.user)
            warn_of_respellings(rows.items, self.item)
            self.feature_kernel_ = None
            if item_features is not None:
                rows, self.feature_kernel_ = with_features(rows, item_features, sparse.issparse(X))
            self.dislike_, self.unrated_ = self._rating_scale(rows)
            self._store(rows, self._weighing(rows))
            self.occasions_, earlier, horizon = None, None, 1.0
            if self.repeats or clock is not None:
                self.occasions_ = Occasions.of(rows, clock)
                earlier = None if clock is None else Earlier.of(rows, self._weighing, clock)
                horizon = horizon_of(self.occasions_.times)
            del rows

            training = self._training(self.histories_, self.occasions_, horizon)
            parameters = self._choose(training, earlier, horizon, start)
            model = ItemModel(training, self.feature_kernel_)
            fit = model.fit(parameters, cluster=cluster)
            self.popularity_power_ = parameters.popularity_power_for(fit)
            self.kernel_weights_, self.l2_ = fit.kernel_weights, fit.l2
            self.item_power_, self.user_power_ = parameters.item_power, parameters.user_power
            self.feature_weight_ = parameters.feature_weight
            self._store_weights(model, fit)
            del model
            self.blend_ = self._blend(earlier, horizon, parameters) if self.occasions_ else None
            self._store_habits()
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Add interactions, which may have new users and items. They count at once.

        Only the weights that rebuild the items in X are solved again, and every choice stays as
        `fit` made it. If the update fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : the new rows alone, as a DataFrame or a sparse matrix like that of `fit`
        y : ignored
        """
        if not hasattr(self, "weights_"):
            return self.fit(X)
        with self._fitting(afresh=False):
            parameters = replace(
                self._check_parameters(), l2=self.l2_, feature_weight=self.feature_weight_,
                item_power=self.item_power_, user_power=self.user_power_,
            )  # fmt: skip
            before = self.occasions_
            rows, clock = self._rows(gathered(X)[0], before.clock if before else None)
            if (clock is None) != (before is None or before.clock is None):
                raise ValueError("time= has changed since the fit. Call fit on all the rows.")
            if not len(rows.user_of_row):
                return self
            rows = rows.among(self.users_, self.items_)
            self.occasions_ = before and Occasions.of(rows, before.clock, before)
            standing = rows[~before.outdate(rows)] if before and self.dislike_ is not None else rows
            self._store(rows, self._weighing.updated(self.histories_, standing))
            if self.feature_kernel_ is not None:
                self.feature_kernel_ = padded(self.feature_kernel_, len(self.items_))
            horizon = 1.0 if self.blend_ is None else self.blend_.horizon
            training = self._training(self.histories_, self.occasions_, horizon)
            model, weights = ItemModel(training, self.feature_kernel_), self.kernel_weights_
            fit = ItemWeights(self.similarity_.T, parameters.mean_power(weights), self.l2_, weights)
            self._store_weights(model, model.refit(fit, parameters, np.unique(rows.item_of_row)))
            self._store_habits()
        return self

    @property
    def half_life_(self) -> float:
        if self.blend_ is None or self.time is None:
            raise AttributeError("Only a model that was fitted with time= has half_life_.")
        return self.blend_.half_life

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
        for name in ("l2", "feature_weight", "onward"):
            check_number(name, getattr(self, name), "auto")
        check_number("dislike", self.dislike, "auto", None)
        check_number("half_life", self.half_life, "auto", above=True)
        check_option("date_order", self.date_order, *DATE_ORDERS, None)
        if not isinstance(self.repeats, bool | np.bool_):
            raise ValueError(f"repeats must be True or False; got {self.repeats!r}.")
        for name in ("item_power", "user_power", "popularity_power"):
            check_number(name, getattr(self, name), "auto", low=-2, high=2)
        given = {
            name: value
            for name, value in self.get_params().items()
            if name in ItemParameters.__dataclass_fields__ and not is_auto(value)
        }
        return ItemParameters(tuple(kernels), **given)

    def _rows(self, X: Any, before: Clock | None = None) -> tuple[Interactions, Clock | None]:
        X = without_cancelled(X, self.weight, self.dislike)
        rows = Interactions.of(X, self.user, self.item, self.weight)
        if self.time is None:
            return rows, None
        if sparse.issparse(X):
            raise ValueError("A matrix holds no times. With time=, pass a DataFrame.")
        times, clock = read_moments(X, self.time, self.date_order, before)
        return replace(rows, times=times), clock

    def _rating_scale(self, rows: Interactions) -> tuple[float | None, float | None]:
        """The highest dislike, and the rating that stands for none."""
        if rows.weights is None or self.dislike is None:
            return None, None
        if is_auto(self.dislike):
            return rating_scale(rows.weights, self.weight)
        return float(self.dislike), None

    def _store(self, rows: Interactions, histories: Sparse) -> None:
        if not histories.data.any():
            raise ValueError("There are no interactions to learn from.")
        job = f"{self.n_candidates:,} candidates for each of {len(rows.items):,} items"
        count = min(self.n_candidates, len(rows.items))
        require_memory(5 * len(rows.items) * count + count**2, job, "Lower n_candidates.")
        self.users_, self.items_, self.histories_ = rows.users, rows.items, histories
        self.popular_order_ = by_popularity(histories)

    def _store_weights(self, model: ItemModel, fit: ItemWeights) -> None:
        self.weights_ = model.scoring_weights(fit, self.popularity_power_).copy()
        self.similarity_ = fit.A.T

    def _store_habits(self) -> None:
        blend, self.habits_ = self.blend_, None
        if blend is not None and self.occasions_ is not None:
            lives = blend.horizon, blend.half_life
            self.habits_ = Habits.of(self.occasions_, self.histories_, *lives)

    def _training(self, histories: Sparse, occasions: Occasions | None, horizon: float) -> Sparse:
        aged = histories if occasions is None else occasions.for_learning(histories, horizon)
        return capped_histories(aged, self.max_history)

    def _choose(
        self, X: Sparse, earlier: Earlier | None, horizon: float, start: ItemParameters
    ) -> ItemParameters:
        """Settle the parameters that are "auto", with one step, and then set `onward_`."""
        has_degrees, features = start.kernels == ("degree",), self.feature_kernel_
        self.onward_ = 0.0 if is_auto(self.onward) else float(self.onward)
        applies = {
            "ridge": is_auto(self.l2),
            "item_power": is_auto(self.item_power) and has_degrees,
            "user_power": is_auto(self.user_power) and has_degrees,
            "feature_weight": is_auto(self.feature_weight) and features is not None,
        }
        free = [name for name, is_free in applies.items() if is_free]
        has_power = not {"degree", "cosine"}.isdisjoint(start.kernels)
        tunes_items = bool(free) or (has_power and start.popularity_power is None)
        tunes_onward = is_auto(self.onward) and has_degrees
        if tunes_items or tunes_onward:
            if earlier is None:
                train, held = random_parts(X, seeded(self.random_state))
            else:
                train = self._training(earlier.histories, earlier.occasions, horizon)
                held = earlier.wanted(with_repeats=False)
            model = ItemModel(train, features)
            start = tune_recommender(model, held, start, free) if tunes_items else start
            self.onward_ = tune_onward(model, held, start) if tunes_onward else self.onward_
        return for_two_steps(start) if self.onward_ else start

    def _blend(self, earlier: Earlier | None, horizon: float, parameters: ItemParameters) -> Blend:
        lives = [horizon * life for life in HALF_LIVES]
        lives = lives if is_auto(self.half_life) else [float(self.half_life)]
        guesses = [Blend.first_guess(horizon, life, self.repeats) for life in lives]
        if earlier is None:
            return guesses[0]
        training = self._training(earlier.histories, earlier.occasions, horizon)
        model = ItemModel(training, self.feature_kernel_)
        weights = model.scoring_weights(model.fit(parameters), self.popularity_power_)
        return tune_blend(guesses, earlier, weights, self.onward_, self.repeats)
