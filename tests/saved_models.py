"""Small models of every kind, in default and other settings, and their answers to fixed questions.

`python tests/saved_models.py tests/persistence/saved/format-N` writes the files that all later
versions must open. Never rewrite the folder of a released version.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils import get_tags

import nearkin as nk
from nearkin.numerics.kernels.blend import Member
from nearkin.persistence.schema import SCHEMAS, parameters_of
from nearkin.search.space import own_encoder

# Formulas, since a random generator's stream may change between releases of NumPy.
y = np.arange(30) % 3
X = np.sin(np.outer(np.arange(1, 31), [1.3, 2.9, 7.1, 11.7])) + 2 * np.eye(4)[y]
PAIRS = np.column_stack([np.arange(30), (np.arange(30) * 7 + np.arange(30) // 15) % 30])
SIMILAR = np.equal(*y[PAIRS.T])
FINE = np.arange(30) % 6
TRIPLETS = (np.arange(30)[:, None] + [0, 3, 1]) % 30
AMOUNTS = X[:, :2] ** 2 + X[:, 2:]
FRAME = pd.DataFrame(X, columns=list("abcd"))
SPARSE = sparse.csr_array(np.maximum(X, 0))
TABLE = pd.DataFrame({"id": range(30), "a": X[:, 0], "b": X[:, 1], "c": list("pqq") * 10})
KINDS = pd.DataFrame(
    {
        "t": [f"{['red', 'green', 'blue'][k]} thing {i % 4}" for i, k in enumerate(y)],
        "day": [f"{i % 12 + 1}/{i // 12 + 1}/2024" for i in range(30)],
        "ok": ["yes", "no", ""] * 10,
        "kg": [f"{i}.5 kg" if i % 6 else "unknown" for i in range(30)],
        "v": X.tolist(),
    }
)
RECORDS = pd.DataFrame(
    {
        "name": [f"{'Zoë' if i < 15 else 'ZOE'} {7919 * (i % 15):x}-{i % 15}" for i in range(30)],
        "day": KINDS["day"][:15].tolist() * 2,
        "price": X[:15, 0].round(1).tolist() * 2,
    }
).replace({"day": {"2/1/2024": "13/1/2024"}})
PAGES = TABLE.assign(t=RECORDS["name"] + " " + KINDS["t"], new=y > 0)
TWINS = np.arange(30).reshape(2, 15).T
MANY = np.sin(np.outer(np.arange(5000), [1.3, 2.9, 7.1, 11.7])).astype(np.float32)
DATED = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=150), "a": MANY[:150, 0]})
USED = pd.DataFrame({"user": [f"{i % 8:03d}" for i in range(40)], "item": np.arange(40) * 5 % 11})
FEW = [*y[:6], *[None] * 24]
GIVEN = {"kernel": "rbf", "gamma": 0.3, "ridge": 1e-3, "scaling": "range"}


def from_command(*args):
    """The model that a command saves."""
    with tempfile.TemporaryDirectory() as folder:
        TABLE.assign(y=y).to_csv(Path(folder, "table.csv"), index=False)
        pd.DataFrame(PAIRS, columns=["p", "q"]).assign(same=SIMILAR).to_csv(
            Path(folder, "pairs.csv"), index=False
        )
        command = [sys.executable, "-m", "nearkin", args[0], "table.csv", *args[1:], "model"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return nk.load(Path(folder, "model"))


DEFAULTS = {
    "KGMML": lambda: nk.KGMML(scaling="quantile").fit(X, y),
    "KGMML-sparse": lambda: nk.KGMML("laplacian", n_landmarks=9).fit(sparse.csr_array(X), y),
    "GMML": lambda: nk.GMML().fit(X, y),
    "LowRankGMML": lambda: nk.LowRankGMML().fit(X, y),
    "DMLMJ": lambda: nk.DMLMJ().fit(X, y),
    "LMNN": lambda: nk.LMNN().fit(X, y),
    "GBLMNN": lambda: nk.GBLMNN(n_estimators=2).fit(X, y),
    "MetricClassifier": lambda: nk.MetricClassifier().fit(X, np.array(["a", "NA", "007"])[y]),
    "MetricRegressor": lambda: nk.MetricRegressor().fit(X, AMOUNTS[:, 0]),
    "PairClassifier": lambda: nk.PairClassifier().fit(X[PAIRS], SIMILAR),
    "SKLM": lambda: nk.SKLM("laplacian", n_candidates=6).fit(X),
    "MKLM": lambda: nk.MKLM(views=[range(2), slice(1, 4)]).fit(X),
    "SimilarityClustering": lambda: nk.SimilarityClustering(3).fit(X),
    "SimilarityPropagation": lambda: nk.SimilarityPropagation().fit(X, FEW),
    "SimilarityRecommender": lambda: nk.SimilarityRecommender().fit(USED),
    "KinIndex": lambda: nk.KinIndex().fit(TABLE[:25], y[:25], "id").add(TABLE[25:], "id").remove(4),
    "SearchIndex": lambda: nk.SearchIndex().fit(PAGES[:25], "id").add(PAGES[25:]).remove(4),
    "RecordMatcher": lambda: nk.RecordMatcher().fit(RECORDS, TWINS[:8]),
    "Pipeline": lambda: make_pipeline(nk.TableEncoder(), nk.MetricClassifier()).fit(TABLE, y),
}
OTHER_SETTINGS = {
    "SearchIndex-clicks": lambda: (
        nk.SearchIndex(texts="t").fit(PAGES, "id").learn(KINDS["t"], FINE)
    ),
    "KinIndex-text": lambda: nk.KinIndex().fit(KINDS.assign(t=PAGES["t"] + " of one size")[:9]),
    "KGMML-unfitted": lambda: nk.KGMML("poly", degree=2, random_state=np.random.default_rng(1)),
    "KGMML-weighted": lambda: nk.KGMML().fit(X, X[:, 3] > 0),
    "KGMML-pairs": lambda: nk.KGMML().fit_pairs(X, PAIRS, SIMILAR),
    "KGMML-alike": lambda: nk.KGMML(n_landmarks=9).fit_pairs(X, TRIPLETS[:, :2]),
    "KGMML-triplets": lambda: nk.KGMML(n_landmarks=9).fit_triplets(X, TRIPLETS),
    "KGMML-balanced": lambda: nk.KGMML(n_landmarks=12).fit(X, FINE),
    "KGMML-open": lambda: nk.KGMML(
        n_components=5, n_landmarks=9, balance=0.3, open_ridge=0.5, unit_length=True
    ).partial_fit(X, y),
    "KGMML-paper": lambda: nk.KGMML("rbf", 0.1, 0.05, 0, None, pairs=60).fit(X, y),
    "KGMML-precomputed": lambda: nk.KGMML("precomputed", n_landmarks=9).fit(rbf_kernel(X), y),
    "KGMML-frame": lambda: nk.KGMML(n_components=3).set_output(transform="pandas").fit(FRAME, y),
    "KGMML-parts": lambda: nk.KGMML(n_landmarks=9).partial_fit(X[:20], y[:20]),
    "KGMML-parts-all": lambda: nk.KGMML(n_landmarks=9, pairs="all").partial_fit(X, y.clip(0, 1)),
    "KGMML-parts-full": lambda: nk.KGMML(n_landmarks=9, n_components=None).partial_fit(X, y),
    "KGMML-one-class": lambda: nk.KGMML(**GIVEN, landmarks=X[:9]).partial_fit(X[::3], y[::3]),
    "GMML-prior": lambda: nk.GMML(prior=np.diag([1.0, 2, 3, 4]), pairs="pooled").fit(FRAME, y),
    "GMML-pairs": lambda: nk.GMML(scaling=None).fit_pairs(SPARSE, PAIRS, SIMILAR),
    "GMML-one-class": lambda: nk.GMML(0.5, 0.01, None).partial_fit(X[::3], y[::3]),
    "LowRankGMML-grassmann": lambda: nk.LowRankGMML(2, objective="grassmann").fit(X, y),
    "LowRankGMML-one-class": lambda: nk.LowRankGMML(2, 0.5, 0.1, None).partial_fit(X[::3], y[::3]),
    "DMLMJ-pairs": lambda: nk.DMLMJ(n_components=None).fit_pairs(X, PAIRS, SIMILAR),
    "LMNN-seeded": lambda: nk.LMNN(2, 2, random_state=np.random.RandomState(0)).fit(FRAME, y),
    "MetricClassifier-scalers": lambda: nk.MetricClassifier(
        make_pipeline(MinMaxScaler((-1, 1)), StandardScaler(with_mean=False), nk.GMML()), 3
    ).fit(FRAME, y > 0),
    "MetricClassifier-weighted": lambda: nk.MetricClassifier(
        nk.KGMML(n_landmarks=9), 3, class_weight={0: 2}
    ).fit(X, y, groups=np.arange(30) // 2),
    "MetricRegressor-mean": lambda: nk.MetricRegressor(nk.GMML()).fit(FRAME, AMOUNTS, 1 + y),
    "MetricClassifier-noisy": lambda: nk.MetricClassifier().fit(
        np.vstack([X, X * 0.9 + 0.1, X * 1.1]), np.r_[y, y, (y + FINE // 3) % 3]
    ),
    "MetricClassifier-candidates": lambda: nk.MetricClassifier().fit_candidates(
        X, np.eye(3)[y] + np.eye(3)[FINE // 2] > 0
    ),
    "KGMML-blend": lambda: nk.KGMML(
        ridge=0.01, blend=(Member("rbf", 0.2, "soft", 0.6), Member("laplacian", 1.0, "range", 0.4))
    ).fit(X, y),
    "KGMML-iterative": lambda: nk.KGMML(
        "rbf", 0.1, ridge=0.01, n_landmarks=4, solver="iterative"
    ).fit(X, y),
    "MetricClassifier-corrected": lambda: nk.MetricClassifier(nk.KGMML(n_landmarks=2, **GIVEN)).fit(
        X, y
    ),
    "MetricRegressor-corrected": lambda: nk.MetricRegressor(nk.KGMML(n_landmarks=2)).fit(
        X, AMOUNTS
    ),
    "MetricRegressor-duplicates": lambda: nk.MetricRegressor().fit(
        np.vstack([X, X]), np.r_[AMOUNTS[:, 0], AMOUNTS[:, 0] + y / 10]
    ),
    "MetricClassifier-table": lambda: nk.MetricClassifier().fit(TABLE.drop(columns="id"), y),
    "MetricRegressor-dated": lambda: nk.MetricRegressor().fit(
        DATED, np.arange(150) / 5 + DATED["a"] + MANY[:150, 1] / 3
    ),
    "MetricClassifier-labels": lambda: nk.MetricClassifier().fit(X, (X[:, :3] > 0.5).astype(int)),
    "KGMML-table": lambda: nk.KGMML().fit(KINDS, y),
    "KGMML-numbers": lambda: nk.KGMML(n_landmarks=9).partial_fit(X, AMOUNTS[:, 0]),
    "PairClassifier-GMML": lambda: nk.PairClassifier(nk.GMML()).fit(X[PAIRS], 2 * SIMILAR - 1),
    "SKLM-sparse": lambda: nk.SKLM("centered_squared_cosine").fit(SPARSE),
    "SKLM-precomputed": lambda: nk.SKLM("precomputed", 0.01, 0.1).fit(rbf_kernel(X)),
    "PublishedClustering": lambda: nk.papers.sklm_clustering(3).fit(X),
    "MKLM-paper": lambda: nk.MKLM("paper", weighting="published", l2=0).fit(SPARSE),
    "SimilarityClustering-mix": lambda: nk.SimilarityClustering(3, nk.MKLM()).fit(X),
    "SimilarityPropagation-views": lambda: nk.SimilarityPropagation(
        nk.MKLM(["rbf", ("poly", {"degree": 2})], [["a", "b"], ["c", "d"]])
    ).fit(FRAME, FEW),
    "SimilarityRecommender-mix": lambda: nk.SimilarityRecommender("mix", weight="w").fit(
        USED.assign(w=np.arange(40) % 5), item_features=FRAME[:12].abs()
    ),
    "SimilarityRecommender-blend": lambda: nk.SimilarityRecommender(
        weight="stars", time="day", repeats=True
    ).fit(USED.assign(stars=np.arange(40) % 5 + 1, day=pd.date_range("2024-01-01", periods=40))),
    "TableEncoder": lambda: nk.TableEncoder(ids="b", drop=["c"], keep=["id"], decimal=",").fit(
        TABLE.assign(empty=None)
    ),
    "TableEncoder-kinds": lambda: nk.TableEncoder(texts=["t"], date_order="dmy").fit(KINDS),
    "TableEncoder-codes": lambda: nk.TableEncoder(drop=["id"], max_categories=1).fit(TABLE),
    "TableEncoder-sentences": lambda: nk.TableEncoder(
        texts=["t"], text_model="Xenova/all-MiniLM-L6-v2"
    ).fit(KINDS[["t"]]),
    "KinIndex-plain": lambda: nk.KinIndex().fit(KINDS, ids=[f"r{i}" for i in range(30)]),
    "KinIndex-sparse": lambda: nk.KinIndex(nk.GMML().fit(SPARSE, y)).fit(SPARSE),
    "KinIndex-approximate": lambda: nk.KinIndex(exact=False).fit(MANY).remove(range(99)),
    "StandardScaler": lambda: StandardScaler().fit(X),
    "Pipeline-mix": lambda: make_pipeline(
        nk.TableEncoder(), nk.SimilarityClustering(3, nk.MKLM())
    ).fit(TABLE),
}
FROM_COMMANDS = {
    "command-target": lambda: from_command("fit", "--target", "y", "-o"),
    "command-pairs": lambda: from_command("fit", "--pairs", "pairs.csv", "--drop", "y", "-o"),
}
MODELS = DEFAULTS | OTHER_SETTINGS | FROM_COMMANDS


def question_for(model):
    """Some new rows, and some that were in the fit, in the form that the model takes."""
    if "t" in getattr(model, "feature_names_in_", ()):
        return KINDS[:3]
    if "when" in getattr(model, "feature_names_in_", ()):
        return DATED[::30].assign(when=lambda rows: rows["when"] + pd.Timedelta(days=60))
    first = model[0] if isinstance(model, Pipeline) else model
    encoder = getattr(getattr(model, "space_", None), "encoder", own_encoder(model) or first)
    if isinstance(encoder, nk.TableEncoder):
        return pd.concat([TABLE[:3], TABLE[:2].assign(a=0.5)])
    if isinstance(model, nk.PairClassifier):
        return X[PAIRS[:5]]
    rows = np.vstack([X[:3] + 0.25, X[:2]])
    if get_tags(model).input_tags.pairwise:
        return rbf_kernel(rows, X)
    return FRAME[:5] * 0 + rows if hasattr(model, "feature_names_in_") else rows


def answers(model):
    """What each of a model's methods gives, as flat lists."""
    if isinstance(model, nk.SimilarityRecommender):
        found = {
            "recommend": model.recommend(["001", "nobody"], 3),
            "recommend_from_history": model.recommend_from_history([1, 5], 3),
            "similar_items": model.similar_items(5),
            "explain": model.explain("001", 0)[["item", "contribution"]],
            "export_weights": model.export_weights()[:9],
        }
    elif isinstance(model, nk.KinIndex):
        kin = model.query(question := question_for(model), 2)
        shares = model.explain(question, kin["id"]).iloc[:, 2:5]
        found = {"query": kin.to_numpy(object), "explain": shares}
    elif isinstance(model, nk.SearchIndex):
        hits = model.query(["green things", "zoe 1eef"], 3, {"new": True}, why=True)
        found = {"query": hits.to_numpy(object), "documents": model.documents(hits["id"], "t")}
    elif isinstance(model, nk.RecordMatcher):
        found = {
            "predict_proba": model.predict_proba(RECORDS, PAIRS[1:]),
            "duplicates": model.duplicates(RECORDS).sort_values(["first", "second"]).iloc[:, :3],
        }
    elif not getattr(model, "__sklearn_is_fitted__", lambda: True)():
        found = {}
    else:
        methods = "predict", "predict_proba", "decision_function", "transform", "kneighbors"
        methods, question = (*methods, "predict_interval"), question_for(model)
        found = {name: getattr(model, name)(question) for name in methods if hasattr(model, name)}
    return {name: _flat(values) for name, values in found.items()}


def continued(model):
    """A model that can go on learning, after it has been given all rows."""
    rows = FRAME if hasattr(model, "feature_names_in_") else X
    is_text = getattr(model, "classes_", y).dtype.kind in "OU"
    return model.partial_fit(rows, y.astype(str) if is_text else y)


def _flat(values):
    return np.asarray(values.toarray() if sparse.issparse(values) else values).ravel().tolist()


def record(model):
    """A model's answers now, and after it has gone on learning."""
    results = {"repr": repr(model), "now": answers(model)}
    if hasattr(model, "partial_fit") and hasattr(model, "n_features_in_"):
        results["continued"] = answers(continued(model))
    return results


def schema():
    """Every name that a file holds."""
    return {
        name: {"parameters": sorted(parameters_of(name)), "state": sorted(each.state)}
        for name, each in SCHEMAS.items()
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    (folder / "schema.json").write_text(json.dumps(schema(), indent=1) + "\n")
    for name, make in MODELS.items():
        nk.save(model := make(), folder / f"{name}.nearkin")
        (folder / f"{name}.json").write_text(json.dumps(record(model)) + "\n")
