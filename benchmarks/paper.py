"""Rerun the experiments of Feng et al. (2023): Tables 3 and 4, and Figures 1 to 3.

Every measurement is saved as it is made, so a stopped run resumes where it was.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_iris, load_wine
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import common
from benchmarks.literal import REPORTED_ERRORS, REPORTED_VERDICTS
from benchmarks.tables import DOCS, Publisher, markdown, with_mean
from nearkin import DMLMJ, GBLMNN, GMML, KGMML, LMNN, LowRankGMML, papers
from nearkin.evaluation.significance import verdict

LITERAL, DEFAULT = "KGMML, paper's form", "KGMML, default"
PEERS = {
    "Euclidean": StandardScaler,
    "GMML": GMML,
    "DMLMJ": DMLMJ,
    "LMNN": LMNN,
    "GB-LMNN": GBLMNN,
    "Low-rank": LowRankGMML,
    "Low-rank, published": partial(LowRankGMML, objective="grassmann"),
}
REPORTED = [*(name for name in PEERS if name != "Low-rank"), LITERAL]
SWEEPS = (
    ("t", (0.1, 0.3, 0.5, 0.7, 0.9)),
    ("t", (0.01, 0.03, 0.05, 0.07, 0.09)),
    ("width", (0.01, 1, 10, 100, 1000)),
)
SWEEP_SETS = 5  # the paper's text does not name its five, so these are the first with few classes


class Experiment:
    """Each method's error in each fold of each set, measured once."""

    def __init__(self, sets: dict[str, tuple[np.ndarray, ...]], results: common.Results) -> None:
        self.sets, self._results = sets, results

    def errors(self, name: str, method: str, learner: Callable[[], Any]) -> np.ndarray:
        X, y = self.sets[name]
        for number, fold in enumerate(common.folds(y)):
            if (name, method, number) not in self._results:
                print(f"{name}: {method}, fold {number + 1}", file=sys.stderr)
                self._results[name, method, number] = common.error_and_time(
                    make_pipeline(learner(), KNeighborsClassifier(5)), X, y, fold
                )
        return np.array([self._results[name, method, number]["error"] for number in range(5)])

    def table(self) -> dict[str, dict[str, np.ndarray]]:
        methods = PEERS | {LITERAL: papers.kgmml, DEFAULT: KGMML}
        return {m: {s: self.errors(s, m, make) for s in self.sets} for m, make in methods.items()}

    def sweep(self, name: str, parameter: str, values: tuple[float, ...]) -> list[float]:
        return [
            self.errors(name, f"{parameter}={v}", partial(papers.kgmml, **{parameter: v})).mean()
            for v in values
        ]


def wins_ties_losses(errors: dict[str, dict[str, np.ndarray]], ours: str) -> pd.DataFrame:
    verdicts = pd.DataFrame(
        {
            peer: {s: verdict(errors[ours][s], e, 5) for s, e in errors[peer].items()}
            for peer in PEERS
        }
    )
    totals = verdicts.apply(lambda v: "/".join(str((v == w).sum()) for w in ("win", "tie", "loss")))
    return pd.concat([verdicts, totals.to_frame("**wins/ties/losses**").T])


def beside_reported(errors: pd.DataFrame) -> pd.DataFrame:
    table = errors.map("{:.2f}".format)
    for name in table.index.intersection(list(REPORTED_ERRORS)):
        table.loc[name, REPORTED] += [f" ({error:.2f})" for error in REPORTED_ERRORS[name]]
    return table


def draw_sweeps(experiment: Experiment, path: Path) -> None:
    names = [name for name, (_, y) in experiment.sets.items() if y.max() < 7][:SWEEP_SETS]
    figure = Figure((12, 3.8), layout="constrained")
    for number, ax in enumerate(figure.subplots(1, 3, sharey=True)):
        parameter, values = SWEEPS[number]
        for name in names:
            ax.plot(values, experiment.sweep(name, parameter, values), "o-", label=name)
        fixed, scale = ("t = 0.05", "log") if parameter == "width" else ("width = 10", "linear")
        ax.set(xlabel=parameter, xscale=scale, title=f"Figure {number + 1} ({fixed})")
        ax.set_xticks(values, [f"{value:g}" for value in values])
    figure.axes[0].set(ylabel="error, %", ylim=0)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=100)


def main(argv: list[str] | None = None) -> None:
    parser = common.arguments(__doc__, data=False)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("data", type=Path, nargs="?", help="the folder of data sets")
    source.add_argument("--quick", action="store_true", help="use scikit-learn's iris and wine")
    parser.add_argument("--out", type=Path, default=Path("results"))
    args = parser.parse_args(argv)

    if args.quick:
        sets = {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}
    else:
        sets = {name: common.labelled_set(args.data, name) for name in common.sets_in(args.data)}
    stem = args.out / ("paper-quick" if args.quick else "paper")
    experiment = Experiment(sets, common.Results(stem.with_suffix(".jsonl")))
    errors = experiment.table()
    verdicts = {ours: wins_ties_losses(errors, ours) for ours in (LITERAL, DEFAULT)}
    totals = pd.DataFrame({ours: table.iloc[-1] for ours, table in verdicts.items()})
    totals["as the paper reports"] = pd.Series(REPORTED_VERDICTS, REPORTED[:-1])
    by_set = [markdown(table.rename_axis(ours)) for ours, table in verdicts.items()]
    stem.with_suffix(".md").write_text("\n".join(by_set))
    print(*by_set, sep="\n")
    publish = Publisher(args.write)
    publish("paper-errors", beside_reported(with_mean(pd.DataFrame(errors).map(np.mean))))
    publish("paper-verdicts", totals.T)
    picture = DOCS / "images/paper.png" if args.write else stem.with_suffix(".png")
    draw_sweeps(experiment, picture)
    print(f"Figures 1 to 3: {picture}")


if __name__ == "__main__":
    main()
