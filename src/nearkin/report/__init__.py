"""Pictures and the HTML report. Each plot draws on the `ax` that it is given, and returns it."""

from nearkin.report.plots import (
    plot_bars,
    plot_calibration,
    plot_confusion,
    plot_predictions,
    plot_rows,
    plot_similarity,
)

__all__ = [
    "plot_bars",
    "plot_calibration",
    "plot_confusion",
    "plot_predictions",
    "plot_rows",
    "plot_similarity",
]
