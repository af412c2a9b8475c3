"""The published algorithms against their formulas."""

import re

import numpy as np
import pytest
from scipy import linalg
from sklearn.base import clone

from benchmarks.clustering import accuracy
from benchmarks.shapes import subspaces
from benchmarks.tables import DOCS
from nearkin import KGMML, papers
from nearkin.similarity.published import published_affinity


def test_kgmml_has_the_papers_settings(wine):
    spelled = KGMML("rbf", 1 / 18, 0.3, ridge=0, n_components=None, scaling="standard", pairs=240)
    np.testing.assert_allclose(
        papers.kgmml(0.3, 3).fit_transform(*wine), spelled.fit_transform(*wine)
    )


def test_the_affinity_is_a_power_of_the_cosines_under_the_root_of_the_gram_matrix(rng):
    Z = rng.random((12, 12))
    root = linalg.sqrtm(Z @ Z.T).real
    cosines = root / np.sqrt(np.outer(root.diagonal(), root.diagonal()))
    np.testing.assert_allclose(published_affinity(Z, 1.5), abs(cosines) ** 3, atol=1e-8)


@pytest.mark.parametrize("make", [papers.sklm_clustering, papers.mklm_clustering])
def test_the_published_clusterings_separate_subspaces(make):
    X, y = subspaces(3, 3, 30, 60, 0)
    assert accuracy(y, clone(make(3)).fit_predict(X)) > 95


def test_the_example_of_the_manual():
    (code,) = re.findall(r"```python\n(.*?)```", (DOCS / "papers.md").read_text("utf-8"), re.DOTALL)
    exec(code, made := {})
    assert made["accuracy"] > 0.8
    assert set(made["labels"]) == {0, 1, 2}
