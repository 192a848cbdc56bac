"""
Matrix products, for inner loops where a BLAS call costs too much.

The right matrix is *padded*: zeros fill its rows up to whole vectors.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bimpm_runtime.kernels.compiler import helper, in_place, inlined, kernel, share_of
from bimpm_runtime.kernels.lanes import LANES, aligned_empty, load, load_from_view, store
from bimpm_runtime.kernels.strips import strip_of
from bimpm_runtime.kernels.threads import Threads, in_parts

Array = np.ndarray
# Six rows of these columns fill three quarters of the registers: AVX-512 has 32, and AVX2 16.
_STRIP = 4 * LANES if LANES == 16 else 2 * LANES
_wide_strip = strip_of(_STRIP, height=6)
_half_strip = strip_of(_STRIP // 2, height=8)
_narrow_strip = strip_of(LANES, height=8)
_ROWS_AT_A_TIME = 96
# A weight's gradient sums over every token. In blocks of them, the right matrix stays in the cache.
_DEEPEST_IN_ONE_BLOCK, _DEPTH_OF_A_BLOCK = 512, 128


def padded(matrices: Array) -> Array:
    """A copy whose vectors each lie within one cache line."""
    *rest, columns = matrices.shape
    shape = *rest, columns + -columns % LANES
    room = np.zeros(math.prod(shape) + LANES, np.float32)
    first = -room.ctypes.data // room.itemsize % LANES
    out = room[first : first + math.prod(shape)].reshape(shape)
    out[..., :columns] = matrices
    return out


@inlined
def padded_empty(rows: int, columns: int) -> Array:
    return aligned_empty(rows, columns + -columns % LANES)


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


@in_place
def set_products(out: Array, first: int, x: Array, y: Array) -> None:
    """`out[first:] = x * y`, for as many rows as they have. All are padded."""
    for r in range(len(x)):
        for h in range(0, x.shape[1], LANES):
            store(out, (first + r, h), load(x, (r, h)) * load(y, (r, h)))


@in_place
def add_products(out: Array, factor: int, x: Array, first: int, y: Array) -> None:
    """`out += factor * x[first:] * y`, for as many rows as `y` has. All are padded."""
    for r in range(len(y)):
        for h in range(0, y.shape[1], LANES):
            term = factor * load(x, (first + r, h)) * load(y, (r, h))
            store(out, (r, h), load(out, (r, h)) + term)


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
    share, depth = share_of(len(left), part, parts), max(len(right), 1)
    block = _DEPTH_OF_A_BLOCK if depth > _DEEPEST_IN_ONE_BLOCK else depth
    for start in range(0, depth, block):
        own = left[share.start : share.stop, start:]
        _multiply_rows(
            own, _padded_copy(right[start : start + block]), out[share.start :], start > 0
        )


@helper
def _padded_copy(view: Array) -> Array:
    if view.strides[1] != view.itemsize:
        return transposed(view.T, len(view))
    out = padded_empty(*view.shape)
    for r in range(len(view)):
        for h in range(0, view.shape[1], LANES):
            store(out, (r, h), load_from_view(view, (r, h)))
    return out


@kernel
def multiply_padded(left: Array, right: Array, out: Array) -> None:
    """A large product on this thread, with a `right` that was padded beforehand."""
    _multiply_rows(left, right, out, False)


@in_place
def _multiply_rows(left: Array, right: Array, out: Array, adds: bool) -> None:
    for first in range(0, len(left), _ROWS_AT_A_TIME):
        rows = min(_ROWS_AT_A_TIME, len(left) - first)
        multiply_into(left[first:], right, out[first:], rows, adds)


@in_place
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
