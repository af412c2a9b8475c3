"""scikit-learn's own checks of the estimator contract."""

import pytest
from sklearn.utils import estimator_checks as checks

from nearkin import (
    DMLMJ,
    GBLMNN,
    GMML,
    KGMML,
    LMNN,
    MKLM,
    SKLM,
    KinIndex,
    LowRankGMML,
    MetricClassifier,
    MetricRegressor,
    PairClassifier,
    RecordMatcher,
    SimilarityClustering,
    SimilarityPropagation,
    SimilarityRecommender,
    TableEncoder,
)

TRANSFORMERS = [SKLM(), MKLM(), KGMML(), GMML(), LowRankGMML(), DMLMJ(), LMNN(), GBLMNN()]
ON_ROWS = [
    *TRANSFORMERS,
    MetricClassifier(),
    MetricRegressor(),
    SimilarityClustering(),
    SimilarityPropagation(),
]
VARIANTS = [KGMML("precomputed"), KGMML(n_landmarks=8), SKLM("rbf", n_candidates=5), TableEncoder()]


@checks.parametrize_with_checks([*ON_ROWS, *VARIANTS])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ON_ROWS, ids=repr)
def test_column_names(estimator):
    checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
    ],
)
def test_output_names(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    "estimator", [PairClassifier(), SimilarityRecommender(), KinIndex(), RecordMatcher()], ids=repr
)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_estimator_cloneable,
        checks.check_estimator_repr,
        checks.check_get_params_invariance,
        checks.check_no_attributes_set_in_init,
        checks.check_parameters_default_constructible,
        checks.check_set_params,
    ],
)
def test_checks_that_need_no_rows(estimator, check):
    check(type(estimator).__name__, estimator)
