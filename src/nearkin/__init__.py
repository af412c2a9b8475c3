"""Learn what "similar" means for your data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that `nearkin --help` need not load scikit-learn.
_MODULES = {
    "DMLMJ": "metric.dmlmj",
    "GBLMNN": "metric.gblmnn",
    "GMML": "metric.gmml",
    "KGMML": "metric.kgmml",
    "LMNN": "metric.lmnn",
    "MKLM": "similarity.mklm",
    "SKLM": "similarity.sklm",
    "LowRankGMML": "metric.low_rank_gmml",
    "MetricClassifier": "metric.classifier",
    "PairClassifier": "metric.pair_classifier",
    "SimilarityClustering": "similarity.clustering",
    "SimilarityPropagation": "similarity.propagation",
    "SimilarityRecommender": "recommend.recommender",
    "TableEncoder": "io.encoder",
    "load": "io.model_file",
    "read_table": "io.tables",
    "save": "io.model_file",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from nearkin.io.encoder import TableEncoder as TableEncoder
    from nearkin.io.model_file import load as load
    from nearkin.io.model_file import save as save
    from nearkin.io.tables import read_table as read_table
    from nearkin.metric.classifier import MetricClassifier as MetricClassifier
    from nearkin.metric.dmlmj import DMLMJ as DMLMJ
    from nearkin.metric.gblmnn import GBLMNN as GBLMNN
    from nearkin.metric.gmml import GMML as GMML
    from nearkin.metric.kgmml import KGMML as KGMML
    from nearkin.metric.lmnn import LMNN as LMNN
    from nearkin.metric.low_rank_gmml import LowRankGMML as LowRankGMML
    from nearkin.metric.pair_classifier import PairClassifier as PairClassifier
    from nearkin.recommend.recommender import SimilarityRecommender as SimilarityRecommender
    from nearkin.similarity.clustering import SimilarityClustering as SimilarityClustering
    from nearkin.similarity.mklm import MKLM as MKLM
    from nearkin.similarity.propagation import SimilarityPropagation as SimilarityPropagation
    from nearkin.similarity.sklm import SKLM as SKLM


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    return getattr(import_module(f"nearkin.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
