"""The columns' shares of a distance."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from nearkin import KGMML, KinIndex
from nearkin.search.shares import shares_along_paths

STARTS = np.array([0, 1, 3, 4])


def test_shares_are_shapley_values_where_columns_act_in_twos(rng):
    W, Q, (A, B) = rng.normal(size=(5, 3)), rng.normal(size=(5, 5, 3)), rng.normal(size=(2, 6, 5))
    B[0, 1:3], B[1] = A[0, 1:3], A[1]

    def f(X):
        return np.sin(X) @ W + np.einsum("ni,nj,ijk->nk", X, X, Q)

    way, expected = f(B) - f(A), np.zeros((6, 4))
    for order in permutations(range(4)):
        X = A.copy()
        for group in order:
            before, columns = f(X), np.split(np.arange(5), STARTS[1:])[group]
            X[:, columns] = B[:, columns]
            expected[:, group] += ((f(X) - before) * way).sum(axis=1) / 24
    shares = shares_along_paths(f, A, B, STARTS)
    np.testing.assert_allclose(shares * (way**2).sum(axis=1)[:, None], expected, atol=1e-9)


def test_shares_add_up_under_any_map_and_an_unused_column_has_none(rng):
    A, B = rng.normal(size=(2, 20, 5))
    shares = shares_along_paths(lambda X: np.tanh(X[:, :4].cumprod(axis=1)), A, B, STARTS)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_allclose(shares[:, 3], 0, atol=1e-12)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_plain_shares_are_those_of_the_squares(form):
    found = KinIndex().fit(form([[1.0, 2, 2], [0, 0, 0]])).explain(form([[0.0, 0, 0]]), [[0, 1]])
    np.testing.assert_allclose(found[[0, 1, 2]], [[1 / 9, 4 / 9, 4 / 9], [0, 0, 0]])
    assert found[["1 of row", "1 of kin"]].to_numpy().tolist() == [[0, 2], [0, 0]]


@pytest.fixture(scope="module")
def homes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "area": rng.uniform(30, 200, 600),
            "built": pd.Timestamp("1950") + pd.to_timedelta(rng.integers(25_000, size=600), "D"),
            "town": rng.choice(["Aby", "Bo", "Cis"], 600),
            "noise": rng.normal(size=600),
            "colour": rng.choice(["red", "grey"], 600),
        }
    )
    price = table["area"] + 2 * table["built"].dt.year + 60 * (table["town"] == "Bo")
    return table, price + rng.normal(size=600)


@pytest.mark.parametrize("target", [lambda price: price, lambda price: pd.qcut(price, 3, False)])
def test_useless_columns_get_little_and_a_planted_difference_most(homes, target):
    table, price = homes
    index = KinIndex().fit(table[:500], target(price)[:500])
    shares = index.explain(table[500:], index.query(table[500:])["id"])[table.columns]
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares[["noise", "colour"]].abs().mean().max() < 0.05

    moved = table[:50].assign(area=(table["area"] + 55) % 170 + 30, noise=-table["noise"])
    assert (index.explain(moved, range(50))[table.columns].idxmax(axis=1) == "area").all()


def test_why_names_the_largest_shares_with_both_values(homes):
    table, price = homes
    index = KinIndex(KGMML()).fit(table[:80], price[:80]).add(table[80:100]).remove(range(30))
    found = index.query(table[100:103], 70, why=2)
    whole = index.explain(table[100:103], found["id"])
    assert found["why_1"].tolist() == whole[table.columns].idxmax(axis=1).tolist()
    text = table.assign(built=table["built"].dt.strftime("%Y-%m-%d"))
    for each in found.itertuples():
        assert each.share_1 == pytest.approx(whole.loc[each.Index, each.why_1])
        assert each.value_1 == text.loc[100 + each.row, each.why_1]
        assert each.kin_value_1 == text.loc[each.id, each.why_1]
