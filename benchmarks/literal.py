"""KGMML as its paper sets it, and the figures that the paper reports."""

from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from nearkin import KGMML

# Table 3 of Feng et al. (2023): error in % of Euclidean distance, GMML, DMLMJ, LMNN, GB-LMNN,
# low-rank GMML and KGMML.
REPORTED_ERRORS = {
    "pima": (27.27, 27.66, 30.18, 33.82, 37.14, 29.58, 25.17),
    "vehicle": (33.53, 22.09, 25.75, 46.53, 41.24, 41.32, 21.21),
    "german": (31.53, 27.41, 24.79, 30.5, 29.32, 26.96, 24.4),
    "segment": (6.93, 4.13, 3.64, 5.19, 4.55, 5.59, 3.22),
    "usps": (10.55, 3.72, 2.88, 33.11, 10.6, 4.08, 2.82),
    "mnist": (17.12, 9.65, 16.44, 86.8, 82.62, 75.34, 8.32),
    "glass": (30.23, 36.96, 33.08, 30.2, 23.3, 33.64, 32.47),
    "dna": (27.63, 23.65, 21.75, 22.32, 22.84, 26.24, 23.05),
    "heart": (33.33, 20.82, 19.73, 31.52, 18.51, 22.52, 18.97),
    "lymphography": (75.13, 56.88, 73.62, 70.76, 60.21, 57.57, 53.75),
    "liver-disorders": (31.88, 35.0, 30.05, 30.46, 34.88, 41.86, 30.17),
    "hayes-roth": (16.67, 37.69, 16.84, 31.33, 31.35, 39.55, 19.52),
    "ionosphere": (1.43, 15.34, 11.27, 5.71, 4.29, 17.26, 11.54),
    "spambase": (16.09, 19.33, 18.27, 38.6, 15.8, 11.43, 11.2),
    "balance-scale": (14.4, 12.84, 8.62, 12.8, 15.2, 12.31, 9.19),
}
# Its Table 4: KGMML's wins, ties and losses against the first six.
REPORTED_VERDICTS = "11/2/2", "12/3/0", "5/8/2", "11/1/3", "9/2/2", "14/1/0"


def paper_kgmml(n_classes: int, t: float = 0.05, p: float = 10) -> Pipeline:
    """Algorithm 1 with a Gaussian of width p on standardised rows, and then 5-NN.

    The paper does not say which pairs it uses. The GMML authors draw 40 c (c - 1) at random.
    """
    n_pairs = 40 * n_classes * (n_classes - 1)
    metric = KGMML(
        "rbf", 1 / (2 * p**2), t, ridge=0, n_components=None, scaling="standard", pairs=n_pairs
    )
    return make_pipeline(metric, KNeighborsClassifier(5))
