"""The report on clusters."""

from typing import Any

import numpy as np
from sklearn.metrics import silhouette_score

from nearkin.numerics.arrays import Array, Sparse, evenly_spaced
from nearkin.numerics.graph.cuts import k_means
from nearkin.numerics.graph.spectral import affinity, spectrum
from nearkin.numerics.neighbors.top_k import largest_in_rows
from nearkin.numerics.scaling import fit_scaler
from nearkin.report.figures import bars, before_and_after, single
from nearkin.report.importance import column_contrast
from nearkin.report.page import Section
from nearkin.report.plots import plot_similarity
from nearkin.report.sections import KIN, SAMPLE_ROWS, Described
from nearkin.similarity.clustering import SimilarityClustering


def cluster_sections(
    data: Described, model: SimilarityClustering, described: Any, views: list[str]
) -> list[Section]:
    """The sections for the rows on which `model` was fitted, with the names of its views if any.

    `described` is from `describe_clusters`. Elsewhere, copies of a row count once.
    """
    graph, first, c = model.graph_, model.distinct_rows_, model.n_clusters_
    X, labels = data.parsed.features()[first], model.labels_[first]
    W, before = affinity(graph.similarity_, model.n_links), fit_scaler(X, "standard")(X)
    after = spectrum(W, 2 * c + 1, tol=1e-3).vectors
    importance = column_contrast(X, labels, data.parsed.spans)

    found, weights = largest_in_rows(graph.similarity_, min(KIN, len(X) - 1))
    linked = np.flatnonzero(weights.min(axis=1) > 0)
    rows = evenly_spaced(linked[np.argsort(labels[linked], kind="stable")], SAMPLE_ROWS)
    order = np.argsort(-weights[rows], axis=1)
    found, weights = (np.take_along_axis(a[rows], order, 1) for a in (found, weights))
    names = views or getattr(graph, "kernel_names_", None) or [graph.kernel_]
    shares = getattr(graph, "kernel_weights_", np.ones(1))
    return [
        _profiles(described),
        Section(
            "Scores",
            "Without labels there is no right answer. The first score favours the learned graph, "
            "and the second favours round clusters. Higher is better in both.",
            header=["method", "similarity kept within clusters", "Euclidean silhouette"],
            rows=[
                ["learned similarity", *_scores(W, before, labels)],
                ["Euclidean k-means", *_scores(W, before, k_means(before, c, 0))],
            ],
        ),
        Section(
            "The rows before and after learning",
            "Drawn so that neighbours stay neighbours (t-SNE), and coloured by cluster.",
            before_and_after(before, after, labels, "similarity"),
        ),
        Section(
            "The similarity matrix",
            "A dot joins a row to one that helps to rebuild it. Clear clusters form blocks.",
            single(plot_similarity, graph.similarity_, labels, size=(5.5, 5.5)),
        ),
        Section(
            "Kernel weights",
            "Each kernel's or view's share. Without views or a mix, there is one kernel.",
            bars(names, shares / shares.sum()),
        ),
        data.importance(
            importance, "The share of each column's variance that lies between clusters."
        ),
        data.kin(first[rows], first[found], weights, "weight", importance),
        data.roles(),
    ]


def _profiles(described: Any) -> Section:
    text = (
        "Numbered from the largest, and each set against the whole table. Amounts are medians. "
        "Typical rows go by their id, or as they are numbered in the file."
    )
    table = described.assign(
        rows=described["rows"].map("{:,}".format), share=described["share"].map("{:.1%}".format)
    )
    for name in table.columns.intersection(["typical", "words"]):
        table[name] = [", ".join(map(str, each)) for each in table[name]]
    table = table.reset_index()
    return Section(
        "Clusters", text, None, table.columns.tolist(), table.to_numpy().tolist(), is_prose=True
    )


def _scores(W: Sparse, X: Array, labels: Array) -> list[str]:
    links, rows = W.tocoo(), evenly_spaced(np.arange(len(X)), 2000)
    kept = links.data[labels[links.row] == labels[links.col]].sum() / (links.data.sum() or 1)
    is_defined = 1 < len(set(labels[rows])) < len(rows)
    return [f"{kept:.1%}", f"{silhouette_score(X[rows], labels[rows]):.2f}" if is_defined else ""]
