"""What clustering and propagation share: a graph of the distinct rows, and reaching new rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.estimator import Estimator
from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, check_rows, check_square
from nearkin.numerics.arrays import (
    Array,
    Rows,
    Sparse,
    content_order,
    distinct_rows,
    indicators,
    scale_rows,
    squared_norms,
    stack_rows,
)
from nearkin.numerics.graph.spectral import affinity, strongest_links
from nearkin.numerics.neighbors.exact import nearest
from nearkin.runtime.threads import BlockMap
from nearkin.similarity.base import GraphLearner
from nearkin.similarity.sklm import SKLM

UNLINKED = 0.5
"""The weight of its nearest row, for a row that the graph does not reach."""


class OnGraph(Estimator):
    """Copies of a row would rebuild only one another, so the graph holds each distinct row once."""

    similarity: Any
    n_links: int

    def _fit_graph(
        self, X: Any, cluster: BlockMap | None, n_clusters: int | None, by_content: bool = False
    ) -> None:
        """With `by_content`, the nodes have the same order however the rows are shuffled."""
        check_number("n_links", self.n_links, low=1, whole=True)
        rows = check_rows(self, X, reset=True, min_rows=2)
        graph = (
            self._default_graph(rows.shape[0])
            if self.similarity is None
            else clone(self.similarity)
        )
        if not isinstance(graph, GraphLearner):
            raise ValueError(f"similarity must be an SKLM or an MKLM; got {graph!r}.")
        self.distinct_rows_, self.node_of_row_ = distinct_rows(rows)
        self._check_distinct(len(self.distinct_rows_))
        if is_square := get_tags(graph).input_tags.pairwise:
            check_square(rows)
        if by_content:
            distinct = rows[self.distinct_rows_]
            order = content_order(squared_norms(distinct)[:, None] if is_square else distinct)
            self._reorder_nodes(order)
        if isinstance(graph, SKLM) and graph.n_clusters is None:
            graph.set_params(n_clusters=n_clusters)
        self.graph_ = graph
        graph._fit_rows(_safe_indexing(self._for_graph(X, rows), self.distinct_rows_), cluster)

    def _default_graph(self, n: int) -> GraphLearner:
        return SKLM()

    def _reorder_nodes(self, order: Array) -> None:
        self.distinct_rows_ = self.distinct_rows_[order]
        self.node_of_row_ = order.argsort()[self.node_of_row_]

    def _nodes_in_row_order(self) -> None:
        """Renumber the fitted graph's nodes by their first rows."""
        order, graph = self.distinct_rows_.argsort(), self.graph_
        self._reorder_nodes(order)
        is_square = get_tags(graph).input_tags.pairwise
        rows = tuple(X[order][:, order] if is_square else X[order] for X in graph.mix_.rows)
        graph.mix_, graph.similarity_ = (
            replace(graph.mix_, rows=rows),
            graph.similarity_[order][:, order],
        )

    def _affinity(self) -> Sparse:
        return affinity(self.graph_.similarity_, self.n_links)

    def _check_distinct(self, count: int) -> None:
        if count < 2:
            raise ValueError("All rows are the same, so there is no graph to learn.")

    def _for_graph(self, X: Any, rows: Rows) -> Any:
        """A DataFrame stays one, since views may name its columns."""
        if get_tags(self.graph_).input_tags.pairwise:
            return rows[:, self.distinct_rows_]
        return X if hasattr(X, "columns") else rows

    def _links_from(self, X: Any) -> Sparse:
        """Weights from new rows to the graph's nodes, which sum to 1 for a row that is like some.

        A copy of a training row links to that row alone, and a row like none weakly to its nearest.
        """
        check_is_fitted(self)
        X = gathered(X)[0]
        rows = check_rows(self, X, reset=False)
        mix = self.graph_.mix_
        with config_context(transform_output="default"):
            links = strongest_links(self.graph_.transform(self._for_graph(X, rows)), self.n_links)
        node = self._copied_nodes(rows)
        if len(lost := np.flatnonzero((node < 0) & (links.sum(axis=1) == 0))):
            queries = mix.queries(self._for_graph(rows, rows))
            node[lost] = nearest(mix.coordinates(queries)[lost], mix.coordinates(), 1)[1][:, 0]
        is_placed = node >= 0
        placed = indicators(node.clip(0), mix.n)
        strengths = 1.0 * is_placed
        strengths[lost] = UNLINKED
        return scale_rows(placed, strengths) + scale_rows(links, 1.0 - is_placed)

    def _copied_nodes(self, rows: Rows) -> Array:
        """The node of which each checked row is a copy, or -1."""
        mix = self.graph_.mix_
        sides = mix.training, mix.queries(self._for_graph(rows, rows))
        first, same = distinct_rows(stack_rows([mix.side_by_side(side) for side in sides]))
        original = first[same[mix.n :]]
        return np.where(original < mix.n, original, -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = getattr(self.similarity, "kernel", None) == "precomputed"
        return tags
