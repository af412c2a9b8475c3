"""One small model of each kind, and its answers to fixed questions.

For a new format version, `python tests/saved_models.py tests/io/saved/format-N` writes the files
that all later versions must open. Never rewrite the folder of a released version.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline, make_pipeline

import nearkin as nk

# Formulas, since a random generator's stream may change between releases of NumPy.
y = np.arange(30) % 3
X = np.sin(np.outer(np.arange(1, 31), [1.3, 2.9, 7.1, 11.7])) + 2 * np.eye(4)[y]
PAIRS = np.column_stack([np.arange(30), (np.arange(30) * 7 + np.arange(30) // 15) % 30])
TABLE = pd.DataFrame({"id": range(30), "a": X[:, 0], "b": X[:, 1], "c": list("pqq") * 10})
USED = pd.DataFrame({"user": [f"{i % 8:03d}" for i in range(40)], "item": np.arange(40) * 5 % 11})

MODELS = {
    "KGMML": lambda: nk.KGMML(scaling="quantile").fit(X, y),
    "KGMML-sparse": lambda: nk.KGMML("laplacian", n_landmarks=9).fit(sparse.csr_array(X), y),
    "GMML": lambda: nk.GMML().fit(X, y),
    "LowRankGMML": lambda: nk.LowRankGMML().fit(X, y),
    "DMLMJ": lambda: nk.DMLMJ().fit(X, y),
    "LMNN": lambda: nk.LMNN().fit(X, y),
    "GBLMNN": lambda: nk.GBLMNN(n_estimators=2).fit(X, y),
    "MetricClassifier": lambda: nk.MetricClassifier().fit(X, np.array(["a", "NA", "007"])[y]),
    "PairClassifier": lambda: nk.PairClassifier().fit(X[PAIRS], np.equal(*y[PAIRS.T])),
    "SKLM": lambda: nk.SKLM("laplacian", n_candidates=6).fit(X),
    "MKLM": lambda: nk.MKLM(views=[range(2), slice(1, 4)]).fit(X),
    "SimilarityClustering": lambda: nk.SimilarityClustering(3).fit(X),
    "SimilarityPropagation": lambda: nk.SimilarityPropagation().fit(X, [*y[:6], *[None] * 24]),
    "SimilarityRecommender": lambda: nk.SimilarityRecommender().fit(USED),
    "Pipeline": lambda: make_pipeline(nk.TableEncoder(), nk.MetricClassifier()).fit(TABLE, y),
}
NAMES = list(MODELS)


def fitted(name):
    return MODELS[name]()


def answers(model):
    new = X[:3] + 0.25
    if isinstance(model, Pipeline):
        values = model.predict_proba(TABLE[:3])
    elif isinstance(model, nk.SimilarityRecommender):
        values = model.recommend(["001", "nobody"], 3)[["item", "score"]].to_numpy()
    elif isinstance(model, nk.PairClassifier):
        values = model.decision_function(X[PAIRS[:5]])
    else:
        method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
        values = getattr(model, method)(new)
    return (values.toarray() if sparse.issparse(values) else values).ravel().tolist()


if __name__ == "__main__":
    folder, results = Path(sys.argv[1]), {}
    folder.mkdir()
    for name in NAMES:
        nk.save(model := fitted(name), folder / f"{name}.nearkin")
        results[name] = answers(model)
    (folder / "answers.json").write_text(json.dumps(results) + "\n")
