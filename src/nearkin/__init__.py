"""Learn what "similar" means for your data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that `nearkin --help` need not load scikit-learn.
_MODULES = {
    "GMML": "metric.gmml",
    "KGMML": "metric.kgmml",
    "MetricClassifier": "metric.classifier",
    "PairClassifier": "metric.pair_classifier",
    "TableEncoder": "io.encoder",
    "read_table": "io.tables",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from nearkin.io.encoder import TableEncoder as TableEncoder
    from nearkin.io.tables import read_table as read_table
    from nearkin.metric.classifier import MetricClassifier as MetricClassifier
    from nearkin.metric.gmml import GMML as GMML
    from nearkin.metric.kgmml import KGMML as KGMML
    from nearkin.metric.pair_classifier import PairClassifier as PairClassifier


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    return getattr(import_module(f"nearkin.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
