"""Wrong labels, wrong pairs, candidate sets and few labels, each over three draws."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, label_ranking_average_precision_score, roc_auc_score
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import common
from benchmarks.tables import Publisher
from nearkin import KGMML, MetricClassifier, SimilarityPropagation
from nearkin.evaluation.audit.listing import WORTH_A_LOOK

SETS = ("vehicle", "segment", "usps", "dna", "ionosphere")
OTHER_SETS = ("german", "lymphography", "hayes-roth", "shuttle", "mnist")
CAMEL = {"emotions": 0.788, "enron": 0.718, "medical": 0.917}  # Feng, An and He 2019, ten folds
PL_AGGD = {"lost": 0.711, "msrcv2": 0.464}  # Wang, Li and Zhang 2019
DRAWS = range(3)


class Draw(NamedTuple):
    """At most 2,400 rows, of which a stratified third is for testing."""

    X: np.ndarray
    X_test: np.ndarray
    y: np.ndarray
    y_test: np.ndarray
    rng: np.random.Generator
    seed: int

    @classmethod
    def of(cls, folder: Path, name: str, seed: int) -> "Draw":
        (X, y), rng = common.labelled_set(folder, name), np.random.default_rng(seed)
        rows = rng.permutation(len(y))[:2400]
        rows = rows[np.bincount(y[rows])[y[rows]] >= 10]
        X, y = X[rows], np.unique(y[rows], return_inverse=True)[1]
        return cls(
            *train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=seed), rng, seed
        )

    def error(self, model) -> float:
        return 100 * (1 - model.score(self.X_test, self.y_test))

    def moved(self, share: float) -> np.ndarray:
        """The labels, with each moved to another class at this chance."""
        y, c = self.y, self.y.max() + 1
        is_moved = self.rng.random(len(y)) < share
        return np.where(is_moved, (y + self.rng.integers(1, c, len(y))) % c, y)

    def pairs(self, y: np.ndarray, m: int) -> tuple[np.ndarray, np.ndarray]:
        """Half alike, and half not."""
        drawn = self.rng.integers(len(y), size=(80 * m, 2))
        drawn = drawn[drawn[:, 0] != drawn[:, 1]]
        is_alike = np.equal(*y[drawn.T])
        pairs = self.rng.permutation(np.r_[drawn[is_alike][: m // 2], drawn[~is_alike][: m // 2]])
        return pairs, np.equal(*y[pairs.T])


def wrong_labels(d: Draw) -> dict[str, float]:
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    given = d.moved(0.3)
    is_right, ours = given == d.y, MetricClassifier().fit(d.X, given)
    trusting = MetricClassifier(KGMML(robust=False)).fit(d.X, given)
    found = {
        "error: true labels": d.error(MetricClassifier().fit(d.X, d.y)),
        "error: 30% wrong, and those known and removed": d.error(
            MetricClassifier().fit(d.X[is_right], given[is_right])
        ),
        "error: 30% wrong, `robust=False`": d.error(trusting),
        "error: 30% wrong": d.error(ours),
        "AUC: `doubt_`": 100 * roc_auc_score(~is_right, ours.doubt_),
    }
    for name, peer in _peers().items():
        chances = cross_val_predict(peer, d.X, given, method="predict_proba")
        kept = ~find_label_issues(given, chances, n_jobs=1)
        found[f"error: 30% wrong, cleanlab on {name}"] = d.error(peer.fit(d.X[kept], given[kept]))
        quality = get_label_quality_scores(given, chances)
        found[f"AUC: cleanlab on {name}"] = 100 * roc_auc_score(is_right, quality)
    return dict(sorted(found.items(), key=lambda item: item[0].startswith("AUC")))


def _peers() -> dict[str, Any]:
    return {
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)),
        "boosted trees": HistGradientBoostingClassifier(early_stopping=True, random_state=0),
    }


def _flagged(X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """The rows that `audit` lists, and those that cleanlab does."""
    from cleanlab.filter import find_label_issues

    found = {"`audit`": MetricClassifier().fit(X, y).doubt_ >= WORTH_A_LOOK}
    for name, peer in _peers().items():
        chances = cross_val_predict(peer, X, y, method="predict_proba")
        found[f"cleanlab on {name}"] = find_label_issues(y, chances, n_jobs=1)
    return found


def one_way(d: Draw) -> dict[str, float]:
    """In the three draws, 5, 10 and 20% of one class get another's label."""
    (source, label), share = d.rng.permutation(d.y.max() + 1)[:2], 0.05 * 2**d.seed
    members = d.rng.permutation(np.flatnonzero(d.y == source))
    is_moved = np.isin(np.arange(len(d.y)), members[: max(round(share * len(members)), 1)])
    flagged = _flagged(d.X, np.where(is_moved, label, d.y))
    found = {f"F1: {name}": 100 * f1_score(is_moved, flags) for name, flags in flagged.items()}
    clean = MetricClassifier().fit(d.X, d.y).doubt_
    return found | {"rows that `audit` lists of the true labels": np.sum(clean >= WORTH_A_LOOK)}


def real_labels(data: Path, publish: Publisher) -> None:
    """Several labels a row, candidate sets and a crowd's labels, beside published figures."""

    def arrays(name: str) -> dict[str, np.ndarray]:
        return dict(np.load(data / "labels" / f"{name}.npz"))

    rows: dict[str, dict[str, Any]] = {}
    for name, published in CAMEL.items():
        X, Y = (arrays(f"multilabel_{name}")[key] for key in "XY")
        folds = KFold(3, shuffle=True, random_state=0).split(X)
        fits = ((MetricClassifier().fit(X[a], Y[a]).predict_proba(X[b]), Y[b]) for a, b in folds)
        ours = np.mean([label_ranking_average_precision_score(truth, p) for p, truth in fits])
        rows[f"{name}: average precision"] = {"nearkin": ours, "peer": f"CAMEL {published}"}
    for name, published in PL_AGGD.items():
        X, flags, y = (arrays(f"partial_{name}")[key] for key in ("X", "candidates", "y"))
        halves = ShuffleSplit(2, test_size=0.5, random_state=0).split(X)
        ours = np.mean(
            [MetricClassifier().fit_candidates(X[a], flags[a]).score(X[b], y[b]) for a, b in halves]
        )
        rows[f"{name}: accuracy from candidates"] = {
            "nearkin": ours,
            "peer": f"PL-AGGD {published}",
        }
    crowd = arrays("crowd_music")
    X, given, test = crowd["X"], crowd["y_majority"], (crowd["X_test"], crowd["y_test"])
    flagged, peer = _flagged(X, given), _peers()["logistic regression"]
    kept = ~flagged["cleanlab on logistic regression"]
    rows["crowd_music: accuracy from the majority's labels"] = {
        "nearkin": MetricClassifier().fit(X, given).score(*test),
        "peer": f"cleanlab {peer.fit(X[kept], given[kept]).score(*test):.3f}",
    }
    ours, *theirs = (f1_score(given != crowd["y"], flags) for flags in flagged.values())
    rows["crowd_music: F1 of the listed labels"] = {
        "nearkin": ours,
        "peer": f"cleanlab {max(theirs):.3f}",
    }
    publish("real-labels", pd.DataFrame.from_dict(rows, "index"), 3)


def wrong_pairs(d: Draw) -> dict[str, float]:
    (pairs, similar), (asked, answers) = d.pairs(d.y, 2000), d.pairs(d.y_test, 4000)
    is_wrong = d.rng.random(len(pairs)) < 0.2
    fits = {
        "true marks": KGMML(robust=False).fit_pairs(d.X, pairs, similar),
        "20% wrong": KGMML().fit_pairs(d.X, pairs, similar ^ is_wrong),
    }
    found = {k: roc_auc_score(answers, m.pair_score(d.X_test[asked])) for k, m in fits.items()}
    found["`doubt_` finds the wrong ones"] = roc_auc_score(is_wrong, fits["20% wrong"].doubt_)
    return {name: 100 * value for name, value in found.items()}


def candidates(d: Draw) -> dict[str, float]:
    if d.y.max() < 2:
        return {}
    false, flags = d.moved(0.7), np.eye(d.y.max() + 1, dtype=bool)
    guessed = np.where(d.rng.random(len(false)) < 0.5, false, d.y)
    return {
        "true labels": d.error(MetricClassifier().fit(d.X, d.y)),
        "`fit` on a random candidate": d.error(MetricClassifier().fit(d.X, guessed)),
        "`fit_candidates`": d.error(
            MetricClassifier().fit_candidates(d.X, flags[d.y] | flags[false])
        ),
    }


def few_labels(d: Draw) -> dict[str, float]:
    known = (pd.Series(d.rng.random(len(d.y))).groupby(d.y).rank() <= 5).to_numpy()
    model = SimilarityPropagation().fit(d.X, np.where(known, d.y, -1))
    found = {
        "`MetricClassifier` on the labelled rows": MetricClassifier()
        .fit(d.X[known], d.y[known])
        .predict(d.X),
        "the first graph alone": model.spread_.argmax(axis=1),
        "`SimilarityPropagation`": model.transduction_,
    }
    return {name: 100 * np.mean((labels != d.y)[~known]) for name, labels in found.items()}


def mean_over_draws(job: Callable, folder: Path, sets: tuple[str, ...]) -> pd.DataFrame:
    def run(name: str, seed: int) -> dict[str, float]:
        return job(Draw.of(folder, name, seed))

    cases = [(name, seed) for name in sets for seed in DRAWS]
    found = pd.DataFrame(Parallel(-1)(delayed(run)(*case) for case in cases), [n for n, _ in cases])
    return found.groupby(level=0, sort=False).mean().dropna().T


def times(folder: Path, publish: Publisher) -> None:
    """Of the default fit, over that with `robust=False`."""
    rows = {}
    for name in SETS:
        d = Draw.of(folder, name, 0)
        given, pairs = d.moved(0.3), d.pairs(d.y, 2000)
        jobs = {
            "true labels": lambda metric, d=d: metric.fit(d.X, d.y),
            "30% wrong labels": lambda metric, d=d, given=given: metric.fit(d.X, given),
            "true marks": lambda metric, d=d, pairs=pairs: metric.fit_pairs(d.X, *pairs),
        }
        rows[name] = {case: _ratio(job, 3) for case, job in jobs.items()}
    publish("doubt-times", _with_mean(pd.DataFrame(rows)), 2)


def _ratio(job: Callable, repeats: int) -> float:
    ours, plain = (
        common.timed(lambda r=r: job(KGMML(robust=r)), repeats)[0] for r in ("auto", False)
    )
    return ours / plain


def _with_mean(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{"**mean**": table.mean(axis=1)})


def main() -> None:
    jobs = {
        job.__name__.replace("_", "-"): job
        for job in (wrong_labels, one_way, wrong_pairs, candidates, few_labels)
    }
    parser = common.arguments(__doc__)
    parts = [*jobs, "real-labels", "times"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    publish = Publisher(args.write)
    for part in args.parts:
        if part == "times":
            times(args.data, publish)
            continue
        if part == "real-labels":
            real_labels(args.data.parent, publish)
            continue
        table = _with_mean(mean_over_draws(jobs[part], args.data, SETS))
        table["others"] = mean_over_draws(jobs[part], args.data, OTHER_SETS).mean(axis=1)
        publish(part, table, 1)


if __name__ == "__main__":
    main()
