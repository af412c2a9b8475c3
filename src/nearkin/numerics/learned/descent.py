"""Learning the kernel by Adam (Kingma and Ba 2015) on batches of rows.

Every second batch holds the rows nearest to a random one. Those local batches are as dense as the
whole table, so the widths and the noise that suit the batches suit the full fit too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.numerics.arrays import Array, dense, evenly_spaced, squared_norms
from nearkin.numerics.learned.columns import Encoded, TypedColumns
from nearkin.numerics.learned.kernel import LearnedKernel, kernel_matrix, term_gradients
from nearkin.numerics.learned.loss import Batch, batch_loss
from nearkin.numerics.learned.parameters import Parameters, Values, starting_heights
from nearkin.numerics.learned.terms import height_gradients, terms_to, warp
from nearkin.numerics.linalg.ridge import total_scatter
from nearkin.runtime.progress import track

# A run has few steps, so the rate is high and the memory short. The large epsilon keeps a
# parameter still unless the whole table's log likelihood has a slope of about that size in it.
_RATE, _BETA_1, _BETA_2, _EPSILON = 0.15, 0.75, 0.95, 0.5
_AVERAGED_SHARE = 0.4  # of the steps, the last ones: their mean has less of the batches' noise
_NOISE_FLOOR = 6e-5  # of the kernel's diagonal, at which float32 can still factor a batch
_LEAST_CLASS_SHARE = 0.1  # of an even share of each batch, however rare the class is
_LINEAR_ROWS = 100_000  # the most that the linear term may have of the rest's variance, times rows
_SCALE_ROWS = 256  # on which the kernel's variance is measured


@dataclass(frozen=True)
class Schedule:
    """How long a kernel is learned, and its `freedom` as in `Parameters`."""

    steps: int
    batch_rows: int
    freedom: float


class Examples(NamedTuple):
    """The rows to learn from, and their targets, weights and groups as in `Batch`."""

    rows: Encoded
    targets: Array
    weights: Array
    groups: Array
    is_classes: bool

    def take(self, rows: Array) -> "Examples":
        by_row = self.targets[rows], self.weights[rows], self.groups[rows]
        return Examples(self.rows.take(rows), *by_row, self.is_classes)


def descend(
    columns: TypedColumns, examples: Examples, schedule: Schedule, rng: np.random.Generator
) -> LearnedKernel:
    """Minimise the leave-one-out loss of all examples plus the prior, by stochastic gradients.

    The kernel is returned with a variance of 1 in its feature space.
    """
    start = starting_heights(columns, examples.rows)
    parameters, floor = Parameters(start, schedule.freedom), _NOISE_FLOOR
    theta, mean, square = np.zeros((3, len(parameters.precisions)))
    n, chances, path = len(examples.weights), _row_chances(examples), []
    for step in track(range(1, schedule.steps + 1), "Learning the kernel"):
        values = parameters.values(theta)
        if n <= schedule.batch_rows:
            batch = examples
        elif step % 2:
            batch = examples.take(rng.choice(n, schedule.batch_rows, replace=False, p=chances))
        else:
            distances = _l1_from(columns, examples.rows, values.heights, rng.choice(n, p=chances))
            batch = examples.take(
                distances.argpartition(schedule.batch_rows)[: schedule.batch_rows]
            )
        try:
            by_logs = loss_and_gradient(batch, values, floor, np.float32)[1]
        except np.linalg.LinAlgError:
            floor *= 4
        else:
            gradient = n / len(batch.weights) * parameters.gradient(by_logs)
            gradient += parameters.precisions * theta
            mean += (1 - _BETA_1) * (gradient - mean)
            square += (1 - _BETA_2) * (gradient**2 - square)
            size = np.sqrt(square / (1 - _BETA_2**step)) + _EPSILON
            theta = theta - _RATE * mean / (1 - _BETA_1**step) / size
        path.append(theta)
    average = np.mean(path[-max(round(_AVERAGED_SHARE * len(path)), 1) :], axis=0)
    return _normalised(columns, examples.rows, parameters.values(average))


def loss_and_gradient(
    batch: Examples, values: Values, floor: float, dtype: type
) -> tuple[float, Values]:
    """A batch's loss, and its gradient in the logarithms of the values.

    `floor` times the mean of the kernel's diagonal is added to the noise. It has its part in the
    gradient, or descent would grow the kernel without end to get under it.
    """
    n_groups = len(np.unique(batch.groups))
    if n_groups < 2:  # no row can be predicted from others
        return 0.0, Values(0 * values.heights, np.zeros(3), 0.0, 0.0)
    F = warp(batch.rows, values.heights, dtype)
    K, decays = kernel_matrix(terms_to(F)(F), values.amplitudes)
    noises = values.noise / batch.weights
    K.flat[:: len(K) + 1] += noises + floor * K.diagonal().mean()
    groups = batch.groups if n_groups < len(K) else None
    loss = batch_loss(
        K, Batch(batch.targets, batch.weights, groups, batch.is_classes), values.softmax_scale
    )
    by_noise = float(loss.by_kernel.diagonal() @ noises)
    loss.by_kernel.flat[:: len(K) + 1] += floor * loss.by_kernel.diagonal().mean()
    by_terms, by_amplitudes = term_gradients(loss.by_kernel, decays, values.amplitudes)
    by_heights = values.heights * height_gradients(batch.rows, F, by_terms)
    return loss.value, Values(by_heights, by_amplitudes, by_noise, loss.by_log_scale)


def _row_chances(examples: Examples) -> Array:
    """Even, but that the rows of a rare class are drawn often enough to meet in a batch."""
    Y = examples.targets
    if not examples.is_classes:
        return np.full(len(Y), 1 / len(Y))
    odds = Y @ np.maximum(_LEAST_CLASS_SHARE * len(Y) / Y.shape[1] / Y.sum(axis=0).clip(1), 1.0)
    return np.asarray(odds / odds.sum())


def _l1_from(columns: TypedColumns, rows: Encoded, heights: Array, anchor: int) -> Array:
    """The l1 term between one row and all rows. For vectors, a Euclidean distance stands in."""
    F = warp(rows, heights[:1], np.float32)
    u, levels = F.numbers[0], F.levels[0]
    distances = abs(u - u[:, [anchor]]).sum(axis=0)
    distances += ((F.codes != F.codes[:, [anchor]]) * (levels + levels[:, [anchor]])).sum(axis=0)
    for slope, V in zip(F.slopes[0] * columns.l1_spreads, F.vectors, strict=True):
        norms, products = squared_norms(V), V @ dense(V[[anchor]]).ravel()
        distances += slope * np.sqrt(abs(norms + norms[anchor] - 2 * products) / 2)
    return np.asarray(distances)


def _normalised(columns: TypedColumns, rows: Encoded, values: Values) -> LearnedKernel:
    """Limit the linear term, and divide the kernel and its noise by the kernel's variance.

    A small batch gains from an ever larger linear term. All rows fix the trend without that, and
    it would swamp the other terms in single precision. The division changes no prediction.
    """
    n = rows.bins.shape[1]
    F = warp(rows.take(evenly_spaced(np.arange(n), _SCALE_ROWS)), values.heights, np.float64)
    terms = terms_to(F)(F)
    linear = terms.inner.copy()
    rest = kernel_matrix(terms, values.amplitudes)[0] - linear
    noise = values.noise + _NOISE_FLOOR * (rest + linear).diagonal().mean()
    of_linear, of_rest = (max(total_scatter(K) / len(K), 0.0) for K in (linear, rest))
    shrinkage = min(_LINEAR_ROWS / n * (of_rest + noise) / (of_linear or 1), 1)
    variance = max(shrinkage * of_linear + of_rest, 1e-9 * noise)
    heights = values.heights * np.sqrt([1, 1, shrinkage / variance])[:, None, None]
    return LearnedKernel(columns, heights, values.amplitudes / variance, float(noise / variance))
