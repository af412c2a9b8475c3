"""Spreading labels over a graph (Zhou et al. 2004)."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from nearkin.numerics.arrays import Array, Sparse
from nearkin.numerics.graph.spectral import normalised
from nearkin.runtime.threads import thread_map


def spread(W: Sparse, seeds: Array, alpha: float) -> Array:
    """Solve (I - alpha D^-1/2 W D^-1/2) F = seeds, one class at a time."""
    system = sparse.eye_array(W.shape[0], format="csr") - alpha * normalised(W)
    columns = thread_map(lambda seed: cg(system, seed, rtol=1e-10)[0], seeds.T, "Spreading")
    return np.column_stack(columns).clip(0)
