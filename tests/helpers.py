"""Small data, and slow but obvious implementations to hold the code to."""

import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd


def blobs(sizes=(14, 20, 26), d=4, gap=2.0, seed=0):
    """Overlapping classes of unequal size and shape."""
    rng = np.random.default_rng(seed)
    parts = [
        rng.normal(size=(n, d)) * rng.uniform(0.5, 1.5, d) + gap * rng.normal(size=d) for n in sizes
    ]
    return np.vstack(parts), np.repeat(np.arange(len(sizes)), sizes)


def all_pairs(y):
    pairs = np.array(list(combinations(range(len(y)), 2)))
    return pairs, y[pairs[:, 0]] == y[pairs[:, 1]]


def triplets_from(y, count):
    """Random anchors, each with another row of its class and one of another class."""
    rng, rows = np.random.default_rng(0), np.arange(len(y))
    return np.array(
        [
            (a, rng.choice(rows[(y == y[a]) & (rows != a)]), rng.choice(rows[y != y[a]]))
            for a in rng.choice(rows, count)
        ]
    )


def things(n_classes, each, d=12, seed=0):
    """Rows of many classes, with one loud noise in a third of the directions."""
    rng, y = np.random.default_rng(seed), np.arange(n_classes).repeat(each)
    noise = rng.normal(size=(len(y), d)) * np.where(np.arange(d) % 3, 0.3, 1.5)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(d, d)))[0]
    return (rng.normal(size=(n_classes, d))[y] + noise) @ rotation, y


def naive_retrieval(Z, y):
    """Recall@1 and MAP@R by sorting, over the rows that have another of their class."""
    scores = []
    for i, row in enumerate(Z):
        order = np.argsort(np.linalg.norm(Z - row, axis=1))
        right = y[order[order != i]] == y[i]
        if R := right.sum():
            scores.append((right[0], np.mean(right[:R] * right[:R].cumsum() / np.arange(1, R + 1))))
    return np.mean(scores, axis=0)


def naive_scatter(X, pairs):
    return np.mean([np.outer(X[i] - X[j], X[i] - X[j]) for i, j in pairs], axis=0)


def naive_S_and_D(X, y):
    pairs, similar = all_pairs(y)
    return naive_scatter(X, pairs[similar]), naive_scatter(X, pairs[~similar])


def power(A, exponent, rtol=1e-11):
    """A power of a symmetric matrix, on its non-zero eigenvalues."""
    values, vectors = np.linalg.eigh(A)
    keep = values > rtol * values.max()
    return vectors[:, keep] * values[keep] ** exponent @ vectors[:, keep].T


def weighted_mean(A, B, t):
    root, inverse_root = power(A, 0.5), power(A, -0.5)
    return root @ power(inverse_root @ B @ inverse_root, t) @ root


def assert_proportional(actual, expected, tolerance=1e-6):
    """Equal up to one factor, relative to the largest entry."""
    actual, expected = (np.asarray(a) / np.linalg.norm(a) for a in (actual, expected))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * abs(expected).max())


def leave_one_out(metric, X, y, weights=None, groups=None):
    """The leave-one-out scores of a KGMML's regression, for the rows in their given order."""
    data, regression = metric.fit_regression(X, y, weights, groups)
    return regression.fit.leave_one_out[data.position]


def peak_memory(function):
    """The most bytes that a call holds at once."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def shop(again=0.4):
    """A year of orders. Users keep to a group of 30 items, whose last ten come into fashion.

    A share of the orders are `again` for one of the user's three favourites.
    """
    rng, n = np.random.default_rng(0), 9000
    user, day = rng.integers(400, size=n), rng.integers(365, size=n)
    is_in_fashion = rng.random(n) < np.where(day > 250, 0.7, 0.02)
    item = np.where(is_in_fashion, rng.integers(20, 30, n), rng.integers(20, size=n))
    favourite = rng.integers(20, size=(400, 3))[user, rng.integers(3, size=n)]
    item = np.where(rng.random(n) < again, favourite, item) + user % 4 * 30
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"user": user, "item": item, "time": time})


def interactions():
    """300 users and 60 items. User u mostly uses the 15 items of group u % 4."""
    rng = np.random.default_rng(0)
    likes = np.arange(300)[:, None] % 4 == np.arange(60) // 15
    user, item = np.nonzero(rng.random((300, 60)) < np.where(likes, 0.55, 0.02))
    return pd.DataFrame({"user": user, "item": item, "count": rng.integers(1, 9, len(user))})
