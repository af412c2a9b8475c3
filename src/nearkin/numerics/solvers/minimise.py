"""L-BFGS on a matrix, with progress and a stop that suits a loss with corners."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

from nearkin.numerics.arrays import Array
from nearkin.runtime.progress import track
from nearkin.runtime.threads import serial_blas

_WINDOW = 10


@dataclass(frozen=True)
class Minimum:
    point: Array
    loss: float
    n_iter: int


def minimise(
    function: Callable[[Array], tuple[float, Array]],
    start: Array,
    max_iter: int,
    tol: float,
    name: str,
) -> Minimum:
    """Descend until ten steps together gain less than `tol` of the loss, or warn.

    `function` gives the loss and its gradient. A hinge's gradient does not vanish at the minimum,
    so its size is no test of convergence.
    """
    losses: list[float] = []
    bar = track(range(max_iter + 1), name)
    next(bar)

    def flat(x: Array) -> tuple[float, Array]:
        loss, gradient = function(x.reshape(start.shape))
        return loss, gradient.ravel()

    def has_settled() -> bool:
        return len(losses) > _WINDOW and losses[-1 - _WINDOW] - losses[-1] <= tol * abs(losses[-1])

    def after_step(intermediate_result: Any) -> None:
        next(bar, None)
        losses.append(intermediate_result.fun)
        if has_settled():
            raise StopIteration

    limits = {"maxiter": max_iter, "maxfun": 20 * max_iter, "ftol": 1e-12, "gtol": 1e-10}
    with serial_blas():
        result = optimize.minimize(
            flat, start.ravel(), jac=True, method="L-BFGS-B", callback=after_step, options=limits
        )
    bar.close()
    if result.nit >= max_iter and not has_settled():
        message = f"{name} did not converge in {max_iter} steps. Raise max_iter or tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Minimum(np.reshape(result.x, start.shape), float(result.fun), int(result.nit))
