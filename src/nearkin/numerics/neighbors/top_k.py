"""The largest entries of sparse rows, and the bounded heap that finds them."""

import numpy as np

from nearkin.numerics.arrays import Array, Sparse
from nearkin.runtime.jit import compiled
from nearkin.runtime.threads import blocks, thread_map

_BISECTIONS = 8


def largest_in_rows(A: Sparse, k: int) -> tuple[Array, Array]:
    """The columns and values of each row's k largest stored entries, the least first.

    Ties go to the lower column. Short rows are padded with column 0 and the value -inf.
    """
    A = A.tocsr()
    found, values = np.zeros((A.shape[0], k), np.int32), np.full((A.shape[0], k), -np.inf, A.dtype)

    def fill(rows: slice) -> None:
        starts = A.indptr[rows.start : rows.stop + 1]
        _largest_in_rows(starts, A.indices, A.data, found[rows], values[rows])

    if k:
        thread_map(fill, blocks(A.shape[0], 2048))
    return found, values


@compiled
def _largest_in_rows(indptr: Array, indices: Array, data: Array, found: Array, out: Array) -> None:
    """Counting vectorises and a heap does not, so bisection settles all but the closest cases."""
    k = out.shape[1]
    for i in range(len(out)):
        columns, values = indices[indptr[i] : indptr[i + 1]], data[indptr[i] : indptr[i + 1]]
        low, high = -np.inf, np.inf
        if len(values) > k:
            low, high = float(values.min()), float(values.max())
            for _ in range(_BISECTIONS):
                middle, above = np.sqrt(low * high) if low > 0 else (low + high) / 2, 0
                for p in range(len(values)):
                    above += values[p] > middle
                low, high = (middle, high) if above >= k else (low, middle)
        elif len(values) < k:
            high = -np.inf
        room = k
        for p in range(len(values)):
            if values[p] > high and room > 1:
                room -= 1
                out[i, room], found[i, room] = values[p], columns[p]
        heap, numbers = out[i, :room], found[i, :room]
        for p in range(len(values)):
            if low <= values[p] <= high and values[p] >= heap[0]:
                offer(heap, numbers, values[p], columns[p])


@compiled
def offer(heap: Array, numbers: Array, value: float, number: int) -> None:
    """Let an entry replace the worst one, at the heap's root, if it is better.

    Better is a larger value or, among equal values, a lower number.
    """
    if value < heap[0] or (value == heap[0] and number > numbers[0]):
        return
    index = 0
    while 2 * index + 1 < len(heap):
        child = 2 * index + 1
        other = min(child + 1, len(heap) - 1)
        if (heap[other], -numbers[other]) < (heap[child], -numbers[child]):
            child = other
        if not (heap[child], -numbers[child]) < (value, -number):
            break
        heap[index], numbers[index] = heap[child], numbers[child]
        index = child
    heap[index], numbers[index] = value, number
