"""Whatever the parameters, a loaded model is the saved one."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from saved_models import AMOUNTS, FEW, FRAME, PAIRS, SIMILAR, SPARSE, TABLE, USED, X, record, y
from sklearn.pipeline import make_pipeline

import nearkin as nk

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning",
    "ignore:The rows have no clear groups",
    "ignore::sklearn.exceptions.ConvergenceWarning",
)


def some(cls, **options):
    """The class with any of these parameters, each from its list or strategy."""
    drawn = {k: st.sampled_from(v) if isinstance(v, list) else v for k, v in options.items()}
    return st.fixed_dictionaries({}, optional=drawn).map(lambda given: cls(**given))


SCALING, KERNELS = ["standard", "range", None], ["rbf", "laplacian", "linear", "poly", "cosine"]
CLOSED = {
    "t": [0, 0.4],
    "ridge": [1e-3, 1],
    "scaling": SCALING,
    "pairs": ["all", "pooled", "neighbors", 50],
}
FROM_PAIRS = st.one_of(
    some(nk.KGMML, **CLOSED, kernel=KERNELS, n_components=[None, 2, 9], n_landmarks=[7]),
    some(nk.KGMML, balance=[0, 0.4, 1], open_ridge=[None, 1], unit_length=[True], n_components=[3]),
    some(nk.GMML, **CLOSED, prior=["identity", np.eye(4) + 1]),
    some(nk.LowRankGMML, **CLOSED, n_components=[1, 3], objective=["grassmann"]),
    some(nk.DMLMJ, n_neighbors=[2], n_components=[None, 2], scaling=SCALING),
)
LEARNERS = st.one_of(
    FROM_PAIRS,
    some(nk.LMNN, n_components=[None, 2], mu=[0.2], scaling=SCALING),
    some(nk.GBLMNN, n_estimators=[0, 3], max_depth=[1]),
)
GRAPH = {"scaling": SCALING, "n_candidates": [5], "l2": [0.5]}
GRAPHS = st.one_of(
    some(nk.SKLM, **GRAPH, kernel=[*KERNELS, "centered_cosine", "squared_cosine"]),
    some(
        nk.MKLM,
        **GRAPH,
        kernels=["paper", ["rbf", "centered_cosine"]],
        views=[[[0, 1], slice(1, 4)]],
        weighting=["equal"],
    ),
)
ROWS, LABELS = (
    st.sampled_from([X, FRAME, SPARSE, X.astype(np.float32)]),
    st.sampled_from([y, y > 0, y.astype(str), y.astype(str).astype(object)]),
)


def fitted(estimators, *data, method="fit"):
    return st.builds(lambda estimator, *args: getattr(estimator, method)(*args), estimators, *data)


KINDS = {
    "from classes": fitted(LEARNERS, ROWS, LABELS),
    "from pairs": fitted(FROM_PAIRS, ROWS, st.just(PAIRS), st.just(SIMILAR), method="fit_pairs"),
    "classifier": fitted(some(nk.MetricClassifier, metric=LEARNERS, n_neighbors=[3]), ROWS, LABELS),
    "regressor": fitted(
        some(
            nk.MetricRegressor,
            metric=st.sampled_from([nk.GMML(), nk.KGMML(n_landmarks=9)]),
            n_neighbors=[3],
        ),
        ROWS,
        st.sampled_from([AMOUNTS, AMOUNTS[:, 0]]),
    ),
    "pair classifier": fitted(
        some(nk.PairClassifier, metric=FROM_PAIRS), st.just(X[PAIRS]), st.just(SIMILAR)
    ),
    "graph": fitted(GRAPHS, ROWS),
    "clustering": fitted(some(nk.SimilarityClustering, n_clusters=[3], similarity=GRAPHS), ROWS),
    "propagation": fitted(
        some(nk.SimilarityPropagation, similarity=GRAPHS, alpha=[0.5]), ROWS, st.just(FEW)
    ),
    "recommender": fitted(
        some(
            nk.SimilarityRecommender,
            kernel=["linear", "mix"],
            l2=[1.0],
            weight=["w"],
            damping=[None],
            time=["t"],
            repeats=[True],
        ),
        st.just(USED.assign(w=np.arange(40) % 4 + 1, t=np.arange(40))),
    ),
    "table": fitted(
        st.builds(make_pipeline, some(nk.TableEncoder, categories=["c"], decimal=[","]), LEARNERS),
        st.just(TABLE),
        LABELS,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=25, suppress_health_check=[HealthCheck.too_slow])
@given(data=st.data())
def test_every_method_answers_as_before(kind, data, tmp_path_factory):
    model, path = data.draw(KINDS[kind]), tmp_path_factory.getbasetemp() / "round-trip"
    nk.save(model, path)
    loaded = nk.load(path)
    assert vars(loaded).keys() == vars(model).keys()
    assert record(loaded) == record(model)
