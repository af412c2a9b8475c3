"""A few labels spread over a learned similarity graph."""

from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype
from sklearn.base import ClassifierMixin

from nearkin.lazy import gathered
from nearkin.numerics.arrays import Array, indicators, reciprocal, scale_rows
from nearkin.numerics.graph.diffusion import spread
from nearkin.numerics.neighbors.exact import nearest
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import serial_blas
from nearkin.similarity.on_graph import OnGraph
from nearkin.similarity.selection.links import LINKS
from nearkin.validation import check_labels, check_number, label_column


class SimilarityPropagation(ClassifierMixin, OnGraph):  # type: ignore[misc]
    """Learns a similarity graph from all rows, and spreads the known labels over it.

    Given labels are kept. A row that no label reaches takes after its nearest row that one does.

    Parameters
    ----------
    similarity : SKLM or MKLM, optional
        By default ``SKLM()``.
    alpha : float in [0, 1)
        How much of a row's score comes from its neighbours.
    n_links, n_jobs, verbose
        As in `SimilarityClustering`.

    Attributes
    ----------
    transduction_ : array of shape (n,)
        A label for every training row.
    label_distributions_ : array of shape (n, n_classes)
    classes_ : array
    graph_ : SKLM or MKLM
        Fitted on the distinct rows.
    distinct_rows_, node_of_row_ : array
        The row behind each node of that graph, and the node of each row.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(300, noise=0.05, random_state=0)
    >>> few = np.where(np.arange(300) < 6, y, -1)
    >>> bool((SimilarityPropagation().fit(X, few).transduction_ == y).all())
    True
    """

    def __init__(
        self,
        similarity: Any = None,
        *,
        alpha: float = 0.95,
        n_links: int = LINKS,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.similarity = similarity
        self.alpha = alpha
        self.n_links = n_links
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Label all (n, d) rows.

        In `y`, -1, None or NaN marks a row without a label. If the only values are -1 and +1,
        they are two classes.
        """
        with self._fitting(), serial_blas():
            check_number("alpha", self.alpha, high=1 - 1e-6)
            (X, cluster), y = gathered(X), gathered(y)[0]
            if isinstance(y, list) or isinstance(getattr(y, "dtype", None), ExtensionDtype):
                y = np.array(list(y), object)  # or gaps would change the type of the labels
            y = label_column(y, X.shape[0] if hasattr(X, "shape") else len(np.asarray(X)))
            known = _has_label(y)
            self.classes_, codes = np.unique(
                check_labels(y[known], known.sum()), return_inverse=True
            )
            c = len(self.classes_)
            require_memory(
                4 * len(y) * c, f"Scoring {len(y):,} rows for {c:,} classes", "Use fewer."
            )
            self._fit_graph(X, cluster, c if c > 1 else None)
            W = self._affinity()
            seeds = indicators(self.node_of_row_[known], W.shape[0]).T @ indicators(codes, c)
            self.label_distributions_ = self._shares(W, seeds.toarray())[self.node_of_row_]
            self.label_distributions_[known] = indicators(codes, c).toarray()
            self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        return self

    def predict(self, X: Any) -> Array:
        """The most likely label of new rows."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Array:
        """The label shares of the rows that rebuild each new row. They are not calibrated."""
        with self._running():
            links = self._links_from(X)
        copies = indicators(self.node_of_row_, links.shape[1]).T
        shares = copies @ self.label_distributions_  # copies of a row may differ in their labels
        return np.asarray(links @ scale_rows(shares, reciprocal(shares.sum(axis=1))))

    def _shares(self, W: Any, seeds: Array) -> Array:
        scores = spread(W, seeds, self.alpha)
        # Left alone, the class with most labels floods the graph. It keeps only a slight lead.
        scores *= reciprocal(scores.sum(axis=0)) * seeds.sum(axis=0) ** 0.25
        is_seed = seeds.any(axis=1)
        scores[is_seed] = seeds[is_seed]
        is_reached = scores.sum(axis=1) > 1e-11
        if not is_reached.all():
            X, reached = self._coordinates(), np.flatnonzero(is_reached)
            scores[~is_reached] = scores[reached[nearest(X[~is_reached], X[reached], 1)[1][:, 0]]]
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))


def _has_label(y: Array) -> Array:
    known = ~pd.isna(y)
    values = y[known].astype(object)
    if set(values) not in ({-1, 1}, {"-1", "1"}):  # one class alone could not be what is meant
        known[known] = (values != -1) & (values != "-1")  # as it is read among text labels
    if not known.any():
        raise ValueError("No row has a label: all of y is -1, None or NaN.")
    return np.asarray(known)
