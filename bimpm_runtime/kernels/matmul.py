"""
Matrix products, for inner loops where a BLAS call costs too much.

The right matrix is *padded*: zeros fill its rows up to whole vectors.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bimpm_runtime.kernels.compiler import helper, kernel, share_of
from bimpm_runtime.kernels.lanes import LANES, load, store_part
from bimpm_runtime.kernels.strips import strip_of
from bimpm_runtime.kernels.threads import Threads, in_parts

Array = np.ndarray
# Six rows of these columns fill three quarters of the registers: AVX-512 has 32, and AVX2 16.
_STRIP = 4 * LANES if LANES == 16 else 2 * LANES
_wide_strip = strip_of(_STRIP, height=6)
_half_strip = strip_of(_STRIP // 2, height=8)
_narrow_strip = strip_of(LANES, height=8)
_ROWS_AT_A_TIME = 96


def padded(matrices: Array) -> Array:
    """A copy whose vectors each lie within one cache line."""
    *rest, columns = matrices.shape
    shape = *rest, columns + -columns % LANES
    room = np.zeros(math.prod(shape) + LANES, np.float32)
    first = -room.ctypes.data // room.itemsize % LANES
    out = room[first : first + math.prod(shape)].reshape(shape)
    out[..., :columns] = matrices
    return out


@helper
def padded_empty(rows: int, columns: int) -> Array:
    width = columns + -columns % LANES
    room = np.empty(rows * width + LANES, np.float32)
    first = -np.intp(room.ctypes.data // 4) % LANES
    return room[first : first + rows * width].reshape(rows, width)


@helper
def padded_zeros(rows: int, columns: int) -> Array:
    out = padded_empty(rows, columns)
    out.fill(0)
    return out


@helper
def transposed(matrix: Array, columns: int) -> Array:
    """The first `columns` columns as rows, padded."""
    out = padded_zeros(columns, len(matrix))
    for start in range(0, len(matrix), 16):  # A block of rows stays in the first-level cache.
        for c in range(columns):
            for r in range(np.uintp(start), np.uintp(min(start + 16, len(matrix)))):
                out[c, r] = matrix[r, c]
    return out


@helper
def product(left: Array, right: Array) -> Array:
    out = padded_empty(len(left), right.shape[1])
    multiply_into(left, right, out, len(left), False)
    return out


def in_any_layout(matrix: Array) -> tuple:
    """Numba would compile again for each memory layout, unless it sees a corner and strides."""
    return matrix[:1, :1], matrix.shape, matrix.strides


@kernel
def multiply(threads: Threads, left_view: tuple, right_view: tuple, out: Array) -> None:
    """A large product of two matrices `in_any_layout`. Nothing here is padded."""
    in_parts(threads, _multiply, (left_view, right_view, out))


@helper
def _multiply(part: int, parts: int, left_view: tuple, right_view: tuple, out: Array) -> None:
    left, right = as_strided(*left_view), as_strided(*right_view)
    vectors = share_of(-(-right.shape[1] // LANES), part, parts)
    for x in range(vectors.start * LANES, vectors.stop * LANES, _STRIP):
        strip = transposed(right[:, x : min(x + _STRIP, vectors.stop * LANES)].T, len(right))
        sums = padded_empty(_ROWS_AT_A_TIME, strip.shape[1])
        for first in range(0, len(left), _ROWS_AT_A_TIME):
            rows = min(_ROWS_AT_A_TIME, len(left) - first)
            multiply_into(left[first:], strip, sums, rows, False)
            for r in range(rows):
                for h in range(0, strip.shape[1], LANES):
                    store_part(out, (first + r, x + h), load(sums, (r, h)))


@kernel
def multiply_padded(left: Array, right: Array, out: Array) -> None:
    """A large product on this thread, with a `right` that was padded beforehand."""
    for first in range(0, len(left), _ROWS_AT_A_TIME):
        rows = min(_ROWS_AT_A_TIME, len(left) - first)
        multiply_into(left[first:], right, out[first:], rows, False)


@helper
def multiply_into(left: Array, right: Array, out: Array, rows: int, adds: bool) -> None:
    """
    Sets `out[:rows]` to `left[:rows, : len(right)] @ right`, or adds that to it. `out` may be
    padded or not. A row's result does not depend on its place.
    """
    x = 0
    while x < right.shape[1]:
        if x + _STRIP <= right.shape[1]:
            x += _wide_strip(left, right, out, rows, x, adds)
        elif x + _STRIP // 2 <= right.shape[1]:
            x += _half_strip(left, right, out, rows, x, adds)
        else:
            x += _narrow_strip(left, right, out, rows, x, adds)
