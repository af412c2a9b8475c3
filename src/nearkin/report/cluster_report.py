"""The report on clusters."""

from collections import Counter
from typing import Any

import numpy as np
from sklearn.metrics import silhouette_score

from nearkin.numerics.arrays import Array, Sparse, evenly_spaced
from nearkin.numerics.graph.cuts import k_means
from nearkin.numerics.graph.spectral import affinity, spectrum
from nearkin.numerics.scaling import fit_scaler
from nearkin.report.figures import bars, before_and_after, single
from nearkin.report.page import Section
from nearkin.report.plots import plot_similarity
from nearkin.report.profiles import profile_chart
from nearkin.report.sections import Described, shortened
from nearkin.similarity.clustering import SimilarityClustering
from nearkin.similarity.clusters.description import TOLD_TRAITS, Trait, notable_traits
from nearkin.similarity.clusters.ensemble import STEADY, stability_text
from nearkin.tables.encode.column import ID, TEXT

_CHARTED_CLUSTERS, _SHOWN_COLUMNS = 20, 7


def cluster_sections(
    data: Described, model: SimilarityClustering, described: Any, outcomes: Any, views: list[str]
) -> list[Section]:
    """What the clusters are, and then how they were found.

    `described` is from `descriptions`, with positions for the typical rows, and `outcomes` is from
    `outcome_texts`. `views` are the names of the model's views, if it has any.
    """
    if model.n_clusters_ == 1:
        return [data.roles(), *_method(data, model, views)]
    traits = notable_traits(data.parsed, data.labels)
    return [
        _overview(described, traits, model.stability_, outcomes),
        *_profiles(described, traits),
        _typical_rows(data, described, traits),
        data.roles(),
        *_method(data, model, views),
    ]


def _overview(
    described: Any, traits: dict[Any, list[Trait]], stability: Array, outcomes: Any
) -> Section:
    text = (
        "Numbered from the largest. Stability says how much of a cluster recurs when the data is "
        f"perturbed. Below {STEADY}, expect its borders to move in next month's data."
    )
    rows = []
    for row in described.itertuples():
        marks = [trait.name for trait in traits[row.Index][:TOLD_TRAITS]]
        marks += [", ".join(row.words)] if getattr(row, "words", None) else []
        sizes = f"{row.rows:,}", f"{row.share:.0%}", stability_text(stability[row.Index])
        rows.append(
            [row.Index, "; ".join(marks) or row.description, *sizes, *outcomes.loc[row.Index]]
        )
    if outcomes.shape[1]:
        rows.append(["all", "", f"{described['rows'].sum():,}", "100%", "", *outcomes.loc["all"]])
    header = ["cluster", "what sets it apart", "rows", "share", "stability", *outcomes.columns]
    return Section("The clusters", text, None, header, rows, is_prose=True)


def _profiles(described: Any, traits: dict[Any, list[Trait]]) -> list[Section]:
    charted = [label for label in described.index[:_CHARTED_CLUSTERS] if traits[label]]
    text = "The columns in which each cluster differs most. Amounts are given as medians."
    if len(described) > _CHARTED_CLUSTERS:
        text += f" These are the largest {_CHARTED_CLUSTERS} clusters."
    panels = {f"Cluster {label}": traits[label] for label in charted}
    return (
        [Section("Each cluster against the whole table", text, profile_chart(panels))]
        if panels
        else []
    )


def _typical_rows(data: Described, described: Any, traits: dict[Any, list[Trait]]) -> Section:
    """With the text columns, and those that set the most rows apart."""
    weights = Counter[str](
        {c.name: len(data.labels) for c in data.parsed.columns if c.role == TEXT}
    )
    for label, own in traits.items():
        for rank, trait in enumerate(own, 1):
            weights[trait.column] += int(described.loc[label, "rows"] * trait.size / rank)
    ids = [column.name for column in data.encoder.columns_ if column.role == ID][:1]
    shown = ids + ([name for name, _ in weights.most_common()] or data.names)[:_SHOWN_COLUMNS]
    rows = [
        [
            label if not number else "",
            data.frame.index[row],
            *map(shortened, data.frame[shown].iloc[row]),
        ]
        for label, typical in described["typical"][:_CHARTED_CLUSTERS].items()
        for number, row in enumerate(typical)
    ]
    text = "The rows nearest to each cluster's centre, numbered as in the file."
    return Section("Typical rows", text, None, ["cluster", "row", *shown], rows)


def _method(data: Described, model: SimilarityClustering, views: list[str]) -> list[Section]:
    """Here the copies of a row count once."""
    graph, first, k = model.graph_, model.distinct_rows_, model.n_clusters_
    X, labels = data.parsed.features()[first], model.labels_[first]
    W, before = affinity(graph.similarity_, model.n_links), fit_scaler(X, "standard")(X)
    after = spectrum(W, 2 * k + 1, tol=1e-3).vectors
    sections = [
        Section(
            "The rows before and after learning",
            "Drawn so that neighbours stay neighbours (t-SNE), and coloured by cluster.",
            before_and_after(before, after, labels, "similarity"),
        )
    ]
    if k > 1:
        sections += [
            Section(
                "Scores",
                "Without labels there is no right answer. The first score favours the learned "
                "graph, and the second favours round clusters. Higher is better in both.",
                header=["method", "similarity kept within clusters", "Euclidean silhouette"],
                rows=[
                    ["learned similarity", *_scores(W, before, labels)],
                    ["Euclidean k-means", *_scores(W, before, k_means(before, k, 0))],
                ],
            ),
            Section(
                "The similarity matrix",
                "A dot joins a row to one that helps to rebuild it. Clear clusters form blocks.",
                single(plot_similarity, graph.similarity_, labels, size=(5.5, 5.5)),
            ),
        ]
    if len(shares := getattr(graph, "kernel_weights_", ())) > 1:
        figure = bars(
            views or getattr(graph, "kernel_names_", []), np.divide(shares, np.sum(shares))
        )
        sections.append(Section("Kernel weights", "Each kernel's or view's share.", figure))
    return sections


def _scores(W: Sparse, X: Array, labels: Array) -> list[str]:
    links, rows = W.tocoo(), evenly_spaced(np.arange(len(X)), 2000)
    kept = links.data[labels[links.row] == labels[links.col]].sum() / (links.data.sum() or 1)
    is_defined = 1 < len(set(labels[rows])) < len(rows)
    return [f"{kept:.1%}", f"{silhouette_score(X[rows], labels[rows]):.2f}" if is_defined else ""]
