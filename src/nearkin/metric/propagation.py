"""Both papers together: a few labels, spread over graphs and under a distance learned from them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pandas.api.extensions import ExtensionDtype
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import (
    check_labels,
    check_number,
    check_rows,
    check_switch,
    is_auto,
    label_column,
)
from nearkin.metric.learners.kgmml.parameters import LEARNED
from nearkin.metric.predictors.base import for_stored_rows
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.numerics.arrays import Array, Rows
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import BlockMap, serial_blas
from nearkin.similarity.base import CANDIDATES
from nearkin.similarity.propagation import Spreading, has_label
from nearkin.similarity.selection.links import LINKS
from nearkin.similarity.sklm import SKLM

_FLOOR = 0.1  # added to each probability, so that no one opinion can overrule the other two
_ODDS_PER_LABEL = 0.5


@dataclass(frozen=True)
class Guide:
    """A classifier of the labelled rows, the labels spread under its distance, and a `say`.

    That is from 0 to 1: how far the first graph does better than the classifier on held-out labels.
    """

    classifier: MetricClassifier
    propagation: "SimilarityPropagation"
    say: float
    graph_floor: float = _FLOOR

    def pooled(self, X: Rows, plain: Array, learned: Array) -> Array:
        """A weighted geometric mean of three opinions on X, given those of the two graphs."""
        logs = (
            2 * self.say * np.log(plain + self.graph_floor)
            + (2 - self.say) * np.log(self.classifier.predict_proba(X) + _FLOOR)
            + np.log(learned + self.graph_floor)
        )
        return np.asarray(special.softmax(logs / (3 + self.say), axis=1))


class SimilarityPropagation(ClassifierMixin, Spreading):  # type: ignore[misc]
    """Labels all rows from a few, by a similarity graph and by a distance learned from those few.

    The labels are spread over the graph of the rows as they are, and over a second one under the
    learned distance. A `MetricClassifier` gives a third opinion, and takes the first graph's place
    as far as it does better on labels that are held out. Given labels are kept. In a graph, a row
    that no label reaches takes half after its nearest row that one does, and half after no class.

    Parameters
    ----------
    similarity : SKLM or MKLM, optional
        The first graph. By default ``SKLM()``.
    learn_metric : "auto" or bool
        Whether to learn the distance, which takes a class with two labels. "auto" does so unless
        `similarity` is given.
    alpha : float in [0, 1)
        How much of a row's score comes from its neighbours.
    n_links, n_jobs, verbose
        As in `SimilarityClustering`.

    Attributes
    ----------
    transduction_ : array of shape (n,)
        A label for every training row.
    label_distributions_, spread_ : array of shape (n, n_classes)
        Each row's shares of the classes, and those by the first graph alone.
    classes_ : array
    graph_ : SKLM or MKLM
        The first graph, fitted on the distinct rows.
    distinct_rows_, node_of_row_ : array
        The row behind each node of that graph, and the node of each row.
    guide_ : object or None
        The `classifier`, the `propagation` under its distance, and the first graph's `say`.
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
        learn_metric: bool | str = "auto",
        alpha: float = 0.95,
        n_links: int = LINKS,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.similarity = similarity
        self.learn_metric = learn_metric
        self.alpha = alpha
        self.n_links = n_links
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Label all (n, d) rows.

        In `y`, None, NaN or "" marks a row without a label. So does -1, which beside one of those
        is refused as ambiguous. If the only labels are -1 and +1, they are two classes.
        """
        check_number("alpha", self.alpha, high=1 - 1e-6)
        check_switch("learn_metric", self.learn_metric)
        (X, cluster), y = gathered(X), gathered(y)[0]
        if isinstance(y, list) or isinstance(getattr(y, "dtype", None), ExtensionDtype):
            y = np.array(list(y), object)  # or gaps would change the type of the labels
        y = label_column(y, X.shape[0] if hasattr(X, "shape") else len(np.asarray(X)))
        known = has_label(y)
        return self._fit(X, cluster, known, check_labels(y[known], known.sum()))

    def predict(self, X: Any) -> Array:
        """The most likely label of new rows."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Array:
        """Each new row's shares of the classes. They are not calibrated."""
        check_is_fitted(self)
        with self._running():
            X = gathered(X)[0]
            plain = self._spread_to(X)
            if (guide := self.guide_) is None:
                return plain
            rows = check_rows(self, X, reset=False)
            learned = guide.propagation.predict_proba(guide.classifier.metric_._embed(rows))
            # Rounding in the learned map would hide a training row's copies from the second graph.
            nodes = self._copied_nodes(rows)
            learned[nodes >= 0] = self._of_nodes(guide.propagation.spread_)[nodes[nodes >= 0]]
            return guide.pooled(rows, plain, learned)

    def _fit(self, X: Any, cluster: BlockMap | None, known: Array, labels: Array) -> Self:
        with self._fitting():
            self.classes_, codes = np.unique(labels, return_inverse=True)
            n, c = len(known), len(self.classes_)
            require_memory(10 * n * c, f"Scoring {n:,} rows for {c:,} classes", "Use fewer.")
            with serial_blas():
                self._fit_graph(X, cluster, c if c > 1 else None)
                self._spread(known, codes)
            rows = check_rows(self, X, reset=False)
            self.guide_ = guide = self._guide(rows, cluster, known, codes)
            self.label_distributions_ = self.spread_
            if guide is not None:
                pooled = guide.pooled(rows, self.spread_, guide.propagation.spread_)
                self.label_distributions_ = np.where(known[:, None], self.spread_, pooled)
            self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        return self

    def _guide(self, X: Rows, cluster: BlockMap | None, known: Array, codes: Array) -> Guide | None:
        if not (self.similarity is None if is_auto(self.learn_metric) else self.learn_metric):
            return None
        if get_tags(self).input_tags.pairwise:
            raise ValueError("A distance cannot be learned from a precomputed kernel here.")
        if not 1 < len(self.classes_) < len(np.unique(self.node_of_row_[known])):
            return None
        metric = for_stored_rows(*X.shape).set_params(open_scaling=LEARNED)
        classifier = MetricClassifier(metric).fit(X[np.flatnonzero(known)], codes)
        Z = classifier.metric_._embed(X)
        second = SimilarityPropagation(
            SKLM("rbf", scaling=None, n_candidates=CANDIDATES),
            alpha=self.alpha,
            n_links=self.n_links,
        )._fit(Z, cluster, known, codes)
        lead = 0.0
        if (accuracy := getattr(classifier, "left_out_accuracy_", None)) is not None:
            with serial_blas():
                lead = (self._held_out_accuracy(known, codes) - accuracy) * len(codes)
        return Guide(classifier, second, float(special.expit(_ODDS_PER_LABEL * lead)))
