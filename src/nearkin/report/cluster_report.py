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
from nearkin.tables.encode.column import DATE, VECTOR
from nearkin.tables.parse.dates import day_text
from nearkin.tables.parse.labels import Labels


def cluster_sections(
    data: Described, model: SimilarityClustering, views: list[str]
) -> list[Section]:
    """The sections for the rows on which `model` was fitted, with the names of its views if any.

    Copies of a row count once.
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
        _profiles(data, importance),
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


def _profiles(data: Described, importance: Array) -> Section:
    parsed, n = data.parsed, data.parsed.n_rows
    shown = [data.names.index(name) for name in data.leading(importance)]
    shown = [index for index in shown if parsed.columns[index].role != VECTOR]
    rows = []
    for k in np.unique(data.labels):
        members = np.flatnonzero(data.labels == k)
        typical = (_typical(parsed.values[i].take(members), parsed.columns[i].role) for i in shown)
        rows.append([k, f"{len(members):,}", f"{len(members) / n:.1%}", *typical])
    text = (
        "Numbered from the largest. The columns that matter most show their median, or their "
        "commonest value and its share."
    )
    header = ["cluster", "rows", "share", *(data.names[index] for index in shown)]
    return Section("Clusters", text, None, header, rows)


def _typical(values: Any, role: str) -> float | str:
    if isinstance(values, Labels):
        counts = values.counts()
        commonest = values.texts[counts.argmax()][:50] or "(empty)"
        return f"{commonest} ({counts.max() / counts.sum():.0%})"
    if np.isnan(values).all():
        return "(empty)"
    median = float(np.nanmedian(values))
    return day_text(median) if role == DATE else median


def _scores(W: Sparse, X: Array, labels: Array) -> list[str]:
    links, rows = W.tocoo(), evenly_spaced(np.arange(len(X)), 2000)
    kept = links.data[labels[links.row] == labels[links.col]].sum() / (links.data.sum() or 1)
    is_defined = 1 < len(set(labels[rows])) < len(rows)
    return [f"{kept:.1%}", f"{silhouette_score(X[rows], labels[rows]):.2f}" if is_defined else ""]
