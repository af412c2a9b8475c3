"""Whole figures, made of the plots."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.figure import Figure

from nearkin.report.plots import plot_bars, plot_probabilities, plot_rows


def before_and_after(before: Any, after: Any, labels: Any, learned: str = "distance") -> Figure:
    """The same rows under Euclidean distance and under what was learned."""
    figure = Figure((11, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_rows(before, labels, left, legend=False).set_title("Euclidean distance")
    plot_rows(after, labels, right).set_title(f"Learned {learned}")
    return figure


def as_png(figure: Figure) -> bytes:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a label in another script
        figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
    return image.getvalue()


def single(plot: Callable[..., Any], *args: Any, size: tuple[float, float] = (6, 5)) -> Figure:
    """One plot in a figure of its own."""
    figure = Figure(size, layout="constrained")
    plot(*args, ax=figure.subplots())
    return figure


def bars(names: Sequence[str], values: Any) -> Figure:
    return single(plot_bars, names, values, size=(7, 0.7 + 0.27 * min(len(names), 15)))


def probability_histogram(probabilities: Any) -> Figure:
    return single(plot_probabilities, probabilities, size=(7, 3))
