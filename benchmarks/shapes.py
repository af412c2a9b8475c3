"""Synthetic shapes, each of which defeats some kernel."""

import numpy as np
from sklearn.datasets import make_blobs, make_circles, make_moons


def subspaces(count: int, dimension: int, d: int, each: int, seed: int) -> tuple[np.ndarray, ...]:
    """Rows near random subspaces through the origin."""
    rng = np.random.default_rng(seed)
    bases = [np.linalg.qr(rng.normal(size=(d, dimension)))[0] for _ in range(count)]
    X = np.vstack([rng.uniform(-1, 1, (each, dimension)) @ basis.T for basis in bases])
    return X + 0.01 * rng.normal(size=X.shape), np.arange(count).repeat(each)


def shapes(seed: int) -> dict[str, tuple[np.ndarray, ...]]:
    centres = 12 * np.array([[0, 0], [1, 0], [0, 1], [1, 1], [2, 2]])
    return {
        "blobs": make_blobs(500, centers=centres, random_state=seed),
        "moons": make_moons(400, noise=0.06, random_state=seed),
        "circles": make_circles(400, noise=0.05, factor=0.5, random_state=seed),
        "lines": subspaces(3, 1, 3, 100, seed),
        "subspaces": subspaces(5, 4, 12, 100, seed),
    }
