"""Which pairs are wrongly marked, by the lengths that they get from the other pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from nearkin.inputs.lazy import take_rows
from nearkin.metric.doubt.noise import fit_noise
from nearkin.metric.supervision.alike_pairs import AlikePairs
from nearkin.metric.supervision.pairs import Pairs
from nearkin.metric.supervision.protocol import N_FOLDS
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.scatter import Scatter
from nearkin.numerics.sampling import deal_folds
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks, serial_blas, thread_map

_PART = 10_000  # pairs that are judged by one another


@dataclass(frozen=True)
class Judge:
    """Features in which `solve` learns a map, and unlearned `columns` if any."""

    space: FeatureMap
    solve: Callable[[Scatter], Array]
    columns: FeatureMap | None


def mark_doubts(
    judge: Judge, X: Rows, pairs: Pairs | AlikePairs, rng: np.random.Generator
) -> Array:
    """The probability that each pair's label is wrong. A long list is judged in parts.

    Pairs that are all alike are judged beside as many at random. Those are not wrong at the same
    rate, so that only the doubts' order can be relied on.
    """
    if isinstance(pairs, AlikePairs):
        m, n = len(pairs.entries), pairs.n_rows
        drawn = np.column_stack([pairs.entries[:, 0], rng.permutation(pairs.entries[:, 1])])
        both = Pairs(np.vstack([pairs.entries, drawn]), n, np.arange(2 * m) < m)
        return mark_doubts(judge, X, both, rng)[:m]
    count = -(-len(pairs.entries) // _PART)
    if count == 1:
        return _judged(judge, X, pairs, rng)
    doubts, part_of = (
        np.empty(len(pairs.entries), np.float32),
        deal_folds(pairs.similar, count, rng),
    )
    for part in track(range(count), "Checking pairs"):
        doubts[part_of == part] = _judged(judge, X, pairs.only(part_of == part), rng)
    return doubts


def _judged(judge: Judge, X: Rows, pairs: Pairs, rng: np.random.Generator) -> Array:
    rows = np.unique(pairs.entries)
    pairs, X = pairs.subset(rows), take_rows(X, rows)
    repeats = np.unique(np.sort(pairs.entries), axis=0, return_inverse=True)[1].ravel()
    fold_of = deal_folds(pairs.similar, N_FOLDS, rng, repeats)
    folds = [pairs.only(fold_of == fold) for fold in range(N_FOLDS)]
    trains = [pairs.only(fold_of != fold) for fold in range(N_FOLDS)]
    if not (all(each.is_informative for each in trains) and all(len(f.entries) for f in folds)):
        return np.zeros(len(fold_of), np.float32)

    def pooled(values: list[Array]) -> Array:
        return np.asarray(np.concatenate(values)[np.argsort(np.argsort(fold_of, kind="stable"))])

    F = judge.space(X)
    with serial_blas():
        parts = thread_map(lambda held: held.scatter(F, rng), folds)
        others = [reduce(add, parts[:fold] + parts[fold + 1 :]) for fold in range(N_FOLDS)]
        embeddings = thread_map(lambda scatter: F @ judge.solve(scatter), others, "Checking pairs")
        signs = [np.sqrt(pooled(list(map(Pairs.squared_lengths, folds, embeddings))))]
        if judge.columns is not None:
            signs.append(_plain_lengths(judge.columns, X, pairs.entries))
        return _weighed(signs, pairs)


def _plain_lengths(columns: FeatureMap, X: Rows, entries: Array) -> Array:
    """Block by block, since sparse rows may have thousands of columns there."""
    parts = (entries[part] for part in blocks(len(entries), STREAM_BLOCK // columns.n_outputs))
    differences = (columns(X[part[:, 0]]) - columns(X[part[:, 1]]) for part in parts)
    return np.concatenate([np.linalg.norm(each, axis=1) for each in differences])


def _weighed(signs: list[Array], pairs: Pairs) -> Array:
    """Each of the `signs` is larger for a pair that is likelier to be unlike."""
    codes = pairs.similar.astype(np.intp)
    evidence = np.zeros((len(codes), 2, len(signs) + 1))
    for number, sign in enumerate(signs):
        evidence[:, 1, number] = (sign.mean() - sign) / (4 * sign.std() or 1.0)
    evidence[:, 1, -1] = 1
    # Rows of two classes that overlap are as near as alike ones, which looks like one-way noise.
    shares = np.bincount(codes) / len(codes)
    noise = fit_noise(evidence, codes, shares, None, None, seeks_pairs=False)
    return noise.sparing(noise.doubts(evidence, codes).astype(np.float32), codes, None)
