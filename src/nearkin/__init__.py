"""Learn what "similar" means for your data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0.dev0"

# Names are imported on first use, so that `nearkin --help` need not load scikit-learn.
_MODULES = {
    "DMLMJ": "nearkin.metric.learners.dmlmj",
    "GBLMNN": "nearkin.metric.learners.gblmnn",
    "GMML": "nearkin.metric.learners.gmml",
    "KGMML": "nearkin.metric.learners.kgmml.estimator",
    "KinIndex": "nearkin.search.index",
    "LMNN": "nearkin.metric.learners.lmnn",
    "LowRankGMML": "nearkin.metric.learners.low_rank_gmml",
    "MKLM": "nearkin.similarity.mklm",
    "MetricClassifier": "nearkin.metric.predictors.classifier",
    "MetricRegressor": "nearkin.metric.predictors.regressor",
    "PairClassifier": "nearkin.metric.predictors.pair_classifier",
    "RecordMatcher": "nearkin.search.records.matcher",
    "SKLM": "nearkin.similarity.sklm",
    "SearchIndex": "nearkin.search.text.index",
    "SimilarityClustering": "nearkin.similarity.clustering",
    "SimilarityPropagation": "nearkin.metric.propagation",
    "SimilarityRecommender": "nearkin.recommend.recommender",
    "TableEncoder": "nearkin.tables.encode.encoder",
    "audit": "nearkin.evaluation.audit.listing",
    "describe_clusters": "nearkin.similarity.clusters.description",
    "evaluate": "nearkin.evaluation.comparison",
    "find_drift": "nearkin.tables.drift",
    "fit_file": "nearkin.search.from_file",
    "load": "nearkin.persistence.model_file",
    "match": "nearkin.search.records.files",
    "merge_records": "nearkin.search.records.merging",
    "read_pairs": "nearkin.tables.read.pairs",
    "read_table": "nearkin.tables.read.table",
    "save": "nearkin.persistence.model_file",
    "subject_folds": "nearkin.evaluation.folds",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from nearkin import papers as papers
    from nearkin.evaluation.audit.listing import audit as audit
    from nearkin.evaluation.comparison import evaluate as evaluate
    from nearkin.evaluation.folds import subject_folds as subject_folds
    from nearkin.metric.learners.dmlmj import DMLMJ as DMLMJ
    from nearkin.metric.learners.gblmnn import GBLMNN as GBLMNN
    from nearkin.metric.learners.gmml import GMML as GMML
    from nearkin.metric.learners.kgmml.estimator import KGMML as KGMML
    from nearkin.metric.learners.lmnn import LMNN as LMNN
    from nearkin.metric.learners.low_rank_gmml import LowRankGMML as LowRankGMML
    from nearkin.metric.predictors.classifier import MetricClassifier as MetricClassifier
    from nearkin.metric.predictors.pair_classifier import PairClassifier as PairClassifier
    from nearkin.metric.predictors.regressor import MetricRegressor as MetricRegressor
    from nearkin.metric.propagation import SimilarityPropagation as SimilarityPropagation
    from nearkin.persistence.model_file import load as load
    from nearkin.persistence.model_file import save as save
    from nearkin.recommend.recommender import SimilarityRecommender as SimilarityRecommender
    from nearkin.search.from_file import fit_file as fit_file
    from nearkin.search.index import KinIndex as KinIndex
    from nearkin.search.records.files import match as match
    from nearkin.search.records.matcher import RecordMatcher as RecordMatcher
    from nearkin.search.records.merging import merge_records as merge_records
    from nearkin.search.text.index import SearchIndex as SearchIndex
    from nearkin.similarity.clustering import SimilarityClustering as SimilarityClustering
    from nearkin.similarity.clusters.description import describe_clusters as describe_clusters
    from nearkin.similarity.mklm import MKLM as MKLM
    from nearkin.similarity.sklm import SKLM as SKLM
    from nearkin.tables.drift import find_drift as find_drift
    from nearkin.tables.encode.encoder import TableEncoder as TableEncoder
    from nearkin.tables.read.pairs import read_pairs as read_pairs
    from nearkin.tables.read.table import read_table as read_table


def __getattr__(name: str) -> Any:
    if name == "papers":
        return import_module("nearkin.papers")
    if name not in _MODULES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
