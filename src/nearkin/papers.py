"""The two papers' algorithms, set up as their authors describe them.

They are baselines for research. The defaults of `KGMML` and `SimilarityClustering` depart from
them, and are more accurate.
"""

from nearkin.inputs.validation import check_number
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.similarity.mklm import MKLM
from nearkin.similarity.published import PublishedClustering
from nearkin.similarity.sklm import SKLM

__all__ = ["kgmml", "mklm_clustering", "sklm_clustering"]


def kgmml(t: float = 0.05, width: float = 10) -> KGMML:
    """Algorithm 1 of Feng et al. (2023), "Kernel geometric mean metric learning".

    It has a Gaussian kernel on standardised columns, full rank and no regulariser. The paper does
    not say which pairs it uses, so 40 c (c - 1) are drawn for c classes, as by the authors of GMML.
    It classifies by the 5 nearest neighbours of the transformed rows.

    Parameters
    ----------
    t : float in [0, 1]
        The step along the geodesic from the inverse scatter of similar pairs to that of the others.
    width : float
        The paper's p, in the kernel ``exp(-|x - y|^2 / (2 p^2))``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = load_wine(return_X_y=True)
    >>> model = make_pipeline(kgmml(), KNeighborsClassifier(5)).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.8
    True
    """
    check_number("width", width, above=True)
    gamma = 1 / (2 * width**2)
    return KGMML("rbf", gamma, t, ridge=0, n_components=None, scaling="standard", pairs="random")


def sklm_clustering(n_clusters: int, alpha: float = 1.0) -> PublishedClustering:
    """SKLM of Kang, Peng and Cheng (2017), "Kernel-driven similarity learning", and its clustering.

    The graph has the cosine kernel and the l1 penalty alone. Change those with `set_params`, as
    ``similarity__kernel`` and ``similarity__l1``, which is half of the paper's lambda.

    Parameters
    ----------
    n_clusters : int
    alpha : float
        The power in the authors' affinity. They report the best of six values from 0.5 to 3, chosen
        with the true labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> len(set(sklm_clustering(3).fit_predict(load_iris().data)))
    3
    """
    return PublishedClustering(n_clusters, SKLM("cosine", l2=0, n_candidates=None), alpha)


def mklm_clustering(n_clusters: int, alpha: float = 1.0) -> PublishedClustering:
    """MKLM of Kang, Peng and Cheng (2017), with the parameters of `sklm_clustering`.

    It is a reconstruction. The bank of 12 kernels and the closed-form weights are those of the
    authors' code for neighbouring papers, since their code for this one has only SKLM.
    """
    graph = MKLM("paper", weighting="published", l2=0, scaling=None, n_candidates=None)
    return PublishedClustering(n_clusters, graph, alpha)
