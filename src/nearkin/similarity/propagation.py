"""A few labels spread over a learned similarity graph."""

from typing import Any, Self

import numpy as np
from pandas.api.extensions import ExtensionDtype
from sklearn.base import ClassifierMixin

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_labels, check_number, is_blank, label_column
from nearkin.numerics.arrays import Array, indicators, reciprocal, scale_rows
from nearkin.numerics.graph.diffusion import spread
from nearkin.numerics.neighbors.exact import nearest
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import serial_blas
from nearkin.similarity.on_graph import OnGraph
from nearkin.similarity.selection.links import LINKS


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

        In `y`, None, NaN or "" marks a row without a label. So does -1, which beside one of those
        is refused as ambiguous. If the only labels are -1 and +1, they are two classes.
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
    known = ~is_blank(y)
    is_minus_one = np.array([value in (-1, "-1", "-1.0") for value in y[known].tolist()], bool)
    others = set(y[known][~is_minus_one].tolist())
    if others not in ({1}, {"1"}, {"+1"}, {"1.0"}):  # one class alone could not be what is meant
        if is_minus_one.any() and not known.all():
            raise ValueError(
                "y holds both -1 and blanks, so -1 could be a class or no label. If it is a class, "
                "give it another name. If it is not, mark all rows without a label in one way."
            )
        known[known] = ~is_minus_one
    if not known.any():
        raise ValueError("No row has a label: all of y is -1, blank, None or NaN.")
    return np.asarray(known)
