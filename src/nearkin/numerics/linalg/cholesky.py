"""In-place Cholesky steps that release the GIL.

SciPy's wrappers of these LAPACK routines hold it, so the members of an ensemble could not be
learned and solved side by side. Calls through ctypes release it.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.jit import compiled

_PREFIXES = {np.dtype(np.float32): "s", np.dtype(np.float64): "d"}


def factor_in_place(A: Array) -> None:
    """Overwrite A's lower triangle by L, with A = L L'. The upper triangle is left as it is."""
    _call("potrf", A, b"U")


def invert_in_place(L: Array) -> None:
    """Overwrite a lower triangle by its inverse."""
    _call("trtri", L, b"U", b"N")


def definite_inverse(A: Array) -> Array:
    """Overwrite a positive definite matrix by its inverse, and return it."""
    factor_in_place(A)
    _call("potri", A, b"U")
    _mirror_lower_triangle(A)
    return A


@compiled
def _mirror_lower_triangle(A: Array) -> None:
    for i in range(len(A)):
        for j in range(i):
            A[j, i] = A[i, j]


@cache
def _routine(name: str, n_arguments: int) -> Callable[..., None]:
    from numba.extending import get_cython_function_address  # slow, and only fits need it

    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    routine: Callable[..., None] = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
    return routine


def _call(name: str, A: Array, *flags: bytes) -> None:
    """LAPACK reads a C-ordered array as its transpose, so its "U" is our lower triangle."""
    if A.dtype not in _PREFIXES or A.shape != (len(A), len(A)) or not A.flags.carray:
        raise ValueError("Expected a square, writable, C-ordered float array.")
    n, info = ctypes.byref(ctypes.c_int(len(A))), ctypes.c_int()
    _routine(_PREFIXES[A.dtype] + name, len(flags) + 4)(
        *flags, n, A.ctypes.data, n, ctypes.byref(info)
    )
    if info.value:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
