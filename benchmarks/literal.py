"""KGMML as its paper sets it."""

from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from nearkin import KGMML


def paper_kgmml(n_classes: int, t: float = 0.05, p: float = 10) -> Pipeline:
    """Algorithm 1 with a Gaussian of width p on standardised rows, and then 5-NN.

    The paper does not say which pairs it uses. The GMML authors draw 40 c (c - 1) at random.
    """
    n_pairs = 40 * n_classes * (n_classes - 1)
    metric = KGMML(
        "rbf", 1 / (2 * p**2), t, ridge=0, n_components=None, scaling="standard", pairs=n_pairs
    )
    return make_pipeline(metric, KNeighborsClassifier(5))
