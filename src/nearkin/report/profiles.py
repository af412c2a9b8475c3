"""The chart that sets each cluster against the whole table."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from nearkin.report.plots import BLUE, short_labels
from nearkin.similarity.clusters.description import Trait

SHOWN_TRAITS = 5
_ROW_INCHES = 0.27


def profile_chart(traits: Mapping[str, Sequence[Trait]]) -> Figure:
    """A panel for each title, with a line for each trait from the table to the cluster."""
    heights = [min(len(own), SHOWN_TRAITS) + 0.2 for own in traits.values()]
    figure = Figure(
        (10, _ROW_INCHES * (sum(heights) + 1.3 * len(heights) + 2)), layout="constrained"
    )
    panels = figure.subplots(len(traits), squeeze=False, sharex=True, height_ratios=heights)
    for ax, (title, own) in zip(panels[:, 0], traits.items(), strict=True):
        _plot_traits(own[:SHOWN_TRAITS], ax)
        ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("share of the rows or, for an amount, their mean percentile")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    return figure


def _plot_traits(traits: Sequence[Trait], ax: Axes) -> None:
    rows, own, usual = range(len(traits)), [t.own for t in traits], [t.usual for t in traits]
    ax.hlines(rows, usual, own, color=BLUE, linewidth=2)
    ax.scatter(usual, rows, color="white", edgecolor="0.45", zorder=3, label="whole table")
    ax.scatter(own, rows, color=BLUE, s=50, zorder=3, label="this cluster")
    ax.set(xlim=(-0.02, 1.02), ylim=(len(traits) - 0.4, -0.6))
    ax.set_yticks(rows, short_labels([t.name for t in traits], 45), parse_math=False, usetex=False)
    right = ax.secondary_yaxis("right")
    right.set_yticks(rows, [t.figures for t in traits], parse_math=False, usetex=False)
    for each in (ax, right):
        each.tick_params(length=0)
        each.spines[:].set_visible(False)
    ax.grid(axis="x", color="0.92")
