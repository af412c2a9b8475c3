"""Plots. Users' text is drawn as it is, and never read as TeX."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from scipy import sparse
from scipy.ndimage import uniform_filter1d
from sklearn.manifold import TSNE

from nearkin.metric.supervision.sampling import sample_classes
from nearkin.numerics.arrays import dense, evenly_spaced, group_means, indicators
from nearkin.runtime.text import printable
from nearkin.runtime.threads import serial_openmp

_MOST_POINTS = 900
_MOST_CLASSES = 20
_MOST_PIXELS = 300
BLUE = "#2b6cb0"


def plot_rows(X: Any, labels: Any, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Draw up to 900 rows so that neighbours stay neighbours (t-SNE), coloured by label.

    Pass `metric.transform(X)` to see the learned distance. The 20 largest classes get a colour.
    Labels with fractions, or many whole ones as floats, are amounts and get a scale of colours.
    """
    ax = _axes(ax)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color("0.85")
    labels = np.asarray(labels)
    if labels.dtype.kind == "f" and ((labels % 1).any() or len(np.unique(labels)) > _MOST_CLASSES):
        return _plot_amounts(X, labels, ax, legend)
    classes, codes = np.unique(labels, return_inverse=True)
    rows = sample_classes(codes, _MOST_POINTS, np.random.default_rng(0))
    points = _flatten(X, rows)
    shown, codes = _largest(codes), codes[rows]
    x, y, others = points[:, 0], points[:, 1], ~np.isin(codes, shown)
    ax.scatter(x[others], y[others], s=10, color="0.8", linewidths=0)
    pairs: Any = mpl.colormaps["tab20"]
    colours = [*pairs.colors[0::2], *pairs.colors[1::2]]
    dots = [
        ax.scatter(x[codes == code], y[codes == code], s=14, color=colour, linewidths=0)
        for code, colour in zip(shown, colours, strict=False)
    ]
    if legend:
        key = ax.legend(dots, ["x"] * len(dots), loc="center left", bbox_to_anchor=(1, 0.5))
        key.set_frame_on(False)
        for text, name in zip(key.get_texts(), short_labels(classes[shown]), strict=True):
            text.set(text=name, parse_math=False, usetex=False, fontsize="small")
    return ax


def _plot_amounts(X: Any, values: Any, ax: Axes, legend: bool) -> Axes:
    rows = evenly_spaced(np.arange(len(values)), _MOST_POINTS)
    x, y = _flatten(X, rows).T
    low, high = np.quantile(values, [0.02, 0.98])
    dots = ax.scatter(x, y, s=14, c=values[rows], vmin=low, vmax=high, linewidths=0)
    if legend:
        ax.figure.colorbar(dots, ax=ax)
    return ax


def plot_calibration(chances: Any, came_true: Any, ax: Axes | None = None) -> Axes:
    """How often an event came true, in up to ten equal groups of rows by its probability."""
    ax = _axes(ax)
    chances, came_true = np.asarray(chances, float), np.asarray(came_true, float)
    groups = np.array_split(np.argsort(chances), np.clip(len(chances) // 30, 1, 10))
    said, found, sizes = np.transpose(
        [(chances[g].mean(), came_true[g].mean(), len(g)) for g in groups]
    )
    ax.errorbar(said, found, 2 * np.sqrt(said * (1 - said) / sizes), fmt="o", color=BLUE)
    ax.axline((said[0], said[0]), slope=1, color="0.7", linewidth=1, zorder=0)
    ax.set(xlabel="probability", ylabel="share that came true")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_predictions(
    y_true: Any, y_predicted: Any, intervals: Any = None, ax: Axes | None = None
) -> Axes:
    """True numbers against their predictions, over a band of the (n, 2) `intervals` if given."""
    ax = _axes(ax)
    y_true, y_predicted = np.asarray(y_true), np.asarray(y_predicted)
    rows = evenly_spaced(np.argsort(y_predicted), 3 * _MOST_POINTS)
    if intervals is not None:
        reach = np.asarray(intervals)[rows] - y_predicted[rows, None]  # which differs between folds
        ends = y_predicted[rows] + uniform_filter1d(reach, len(rows) // 20 + 1, axis=0).T
        ax.fill_between(y_predicted[rows], *ends, color=BLUE, alpha=0.15, linewidth=0)
    ax.scatter(y_predicted[rows], y_true[rows], s=6, color=BLUE, alpha=0.6, linewidths=0)
    ax.axline((y_true.mean(), y_true.mean()), slope=1, color="0.5", linewidth=1)
    ax.set(xlabel="predicted", ylabel="true")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_errors_in_time(
    lines: Mapping[str, tuple[Any, Any]], starts: Any, has_dates: bool, label: str, ax: Axes
) -> Axes:
    """For each name, the mean of some rows' errors by their times. Dates are in days since 1970."""
    for (name, (times, errors)), colour in zip(
        lines.items(), (BLUE, "#dd8452", "0.6"), strict=True
    ):
        bounds = np.quantile(times, np.linspace(0, 1, np.clip(len(times) // 20, 3, 18) + 1)[:-1])
        periods = np.unique(
            np.union1d(bounds, starts).searchsorted(times, "right"), return_inverse=True
        )[1]
        means = group_means(np.column_stack([times, errors]), periods)
        ax.plot(*means.T, "o-", color=colour, label=name, markersize=4)
    for start in starts:
        ax.axvline(start, color="0.6", linestyle=":", linewidth=1)
    if has_dates:
        ax.xaxis_date()
        ax.tick_params(axis="x", labelrotation=30)
    ax.set(ylabel=label, ylim=(0, None))
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_confusion(y_true: Any, y_predicted: Any, ax: Axes | None = None) -> Axes:
    """Count each true class against each prediction, for the 20 largest classes."""
    ax = _axes(ax)
    classes, codes = np.unique(np.concatenate([y_true, y_predicted]), return_inverse=True)
    true, predicted = (indicators(half, len(classes)) for half in np.split(codes, 2))
    shown = _largest(codes)
    counts = (true.T @ predicted).tocsr()[shown][:, shown].toarray()
    shares = counts / np.maximum(true.sum(axis=0)[shown], 1)[:, None]
    ax.imshow(shares, cmap="Blues", norm=PowerNorm(0.6, 0, 1))
    for i, j in np.argwhere(counts):
        colour, size = "white" if shares[i, j] > 0.45 else "black", 10 if len(shown) < 12 else 7
        ax.text(j, i, f"{counts[i, j]:.0f}", ha="center", va="center", color=colour, size=size)
    names = short_labels(classes[shown])
    tilt: Any = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 3 else {}
    ax.set_xticks(range(len(shown)), names, parse_math=False, usetex=False, **tilt)
    ax.set_yticks(range(len(shown)), names, parse_math=False, usetex=False)
    ax.set(xlabel="predicted", ylabel="true")
    return ax


def plot_bars(names: Sequence[Any], values: Any, ax: Axes | None = None, most: int = 15) -> Axes:
    """The largest values as bars: columns' importance, or kernel weights."""
    ax = _axes(ax)
    order = np.argsort(-np.asarray(values), kind="stable")[:most][::-1]
    ax.barh(range(len(order)), np.asarray(values)[order], color=BLUE)
    labels = short_labels([names[i] for i in order])
    ax.set_yticks(range(len(order)), labels, parse_math=False, usetex=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_probabilities(probabilities: Any, ax: Axes | None = None) -> Axes:
    """How many pairs have each probability, on a logarithmic scale."""
    ax = _axes(ax)
    edges = np.linspace(0, 1, 21).tolist()
    ax.hist(probabilities, edges, color=BLUE, edgecolor="white", log=bool(len(probabilities)))
    ax.set(xlabel="probability of a match", ylabel="pairs")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_similarity(similarity: Any, labels: Any, ax: Axes | None = None) -> Axes:
    """A similarity matrix with its rows sorted by cluster. Good clusters are diagonal blocks."""
    ax = _axes(ax)
    n = len(labels)
    side = min(n, _MOST_PIXELS)
    position = np.argsort(np.argsort(labels, kind="stable"))
    pixels = indicators(position * side // n, side)
    image = (pixels.T @ sparse.csr_array(similarity) @ pixels).toarray()
    top = np.quantile(image[image > 0], 0.9) if (image > 0).any() else 1
    ax.imshow(image, cmap="Blues", norm=PowerNorm(0.4, 0, top), extent=(0, n, n, 0))
    for edge in np.cumsum(np.unique(labels, return_counts=True)[1])[:-1][:100]:
        ax.axhline(edge, color="0.7", linewidth=0.5)
        ax.axvline(edge, color="0.7", linewidth=0.5)
    ax.set(xlabel="rows, sorted by cluster")
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # which picks a window system, so only when it is needed

    return plt.gca()


def _largest(codes: Any) -> Any:
    return np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CLASSES])


def short_labels(names: Any, most: int = 28) -> list[str]:
    texts = [printable(name) for name in names]
    return [text if len(text) <= most else text[: most - 1] + "…" for text in texts]


def _flatten(X: Any, rows: Any) -> Any:
    X = dense(X[rows] if sparse.issparse(X) else np.asarray(X)[rows])
    if X.shape[1] <= 2 or len(X) < 5 or not np.ptp(X, axis=0).any():
        return np.pad(X, ((0, 0), (0, 1)))[:, :2]
    with serial_openmp():
        layout = TSNE(perplexity=min(30, (len(X) - 1) / 3), max_iter=500, random_state=0)
        return layout.fit_transform((X - X.mean(axis=0)) / X.std(axis=0).max())
