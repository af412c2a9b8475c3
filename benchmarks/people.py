"""Made-up people with addresses, of whom some stand twice or three times, with slips."""

import numpy as np
import pandas as pd

_SYLLABLES = np.array(
    [c + v + e for c in "bdfghklmnprstvz" for v in "aeiou" for e in ["", *"lnrs"]]
)


def people(n: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """n records, and each one's person. A tenth of the people share a home with another."""
    rng, m = np.random.default_rng(seed), int(0.75 * n)

    def names(count: int, length: int) -> np.ndarray:
        """The same names for any seed, of which the first are the commonest."""
        parts = np.random.default_rng(count).choice(_SYLLABLES, (count, length))
        odds = 1 / np.arange(10, count + 10)
        return rng.choice(["".join(each).title() for each in parts], m, p=odds / odds.sum())

    table = pd.DataFrame(
        {
            "given": names(1500, 2),
            "family": names(20_000, 3),
            "street": pd.Series(rng.integers(1, 200, m)).astype(str)
            + " "
            + names(5000, 2)
            + " Road",
            "town": names(800, 3),
            "born": (np.datetime64("1940-01-01") + rng.integers(0, 24_000, m)).astype(str),
            "phone": rng.integers(10**8, 10**9, m).astype(str),
        }
    ).to_numpy(object)
    table[: m // 20, 1:4] = table[m // 20 : m // 20 * 2, 1:4]
    person = np.r_[np.arange(m), rng.integers(0, m, n - m)]
    cells = table[person]
    for row, column in np.argwhere(rng.random((n - m, 6)) < 0.25):
        cells[m + row, column] = _slip(cells[m + row, column], rng)
    order = rng.permutation(n)
    columns = ["given", "family", "street", "town", "born", "phone"]
    return pd.DataFrame(cells[order], columns=columns), person[order]


def _slip(text: str, rng: np.random.Generator) -> str:
    """The cell is lost, or a sign is dropped, doubled or swapped with the next."""
    at = rng.integers(len(text) - 1)
    a, b = text[at : at + 2]
    slips = [text[:at] + middle + text[at + 2 :] for middle in (b, a + a + b, b + a)]
    return ["", *slips][rng.integers(4)]


def true_pairs(entity: np.ndarray) -> np.ndarray:
    """All pairs of rows with one entity, the lower first."""
    rows = pd.DataFrame({"entity": entity}).reset_index()
    pairs = rows.merge(rows, on="entity")[["index_x", "index_y"]].to_numpy()
    return pairs[pairs[:, 0] < pairs[:, 1]]


def balanced_marks(entity: np.ndarray, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """`count` pairs, of which half match and half are drawn at random, and which are the same."""
    rng = np.random.default_rng(seed)
    alike = rng.choice(true_pairs(entity), count // 2, replace=False)
    pairs = np.vstack([alike, rng.integers(len(entity), size=(count // 2, 2))])
    return pairs, np.equal(*entity[pairs.T])


def companies(n: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """About n records, and each one's company, which stands from 1 to 500 times."""
    rng = np.random.default_rng(seed)
    sizes = np.r_[500, (rng.pareto(0.9, n) + 1).astype(int).clip(max=500)]
    sizes = sizes[: sizes.cumsum().searchsorted(n) + 1]
    base, company = people(2 * len(sizes), seed)[0].replace("", "Nomo"), np.arange(len(sizes))
    trades = rng.choice(["Foods", "Motors", "Trading", "Logistics", "Systems"], len(base))
    base = base.assign(name=base["family"] + " " + trades).drop_duplicates("name")[: len(sizes)]
    company = rng.permutation(company[: len(base)].repeat(sizes[: len(base)]))
    cells = base[["name", "street", "town", "phone"]].to_numpy(object)[company]
    for row, column in np.argwhere(rng.random(cells.shape) < 0.35):
        cells[row, column] = _slip(cells[row, column], rng)
    cells[:, 0] += rng.choice(["", " Ltd", " Limited", " & Co"], len(cells)).astype(object)
    return pd.DataFrame(cells, columns=["name", "street", "town", "phone"]), company
