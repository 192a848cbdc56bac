"""Max-pooling matching that keeps only each winner's index, in place of M x N x l cosines."""

import numpy as np

from bimpm_runtime.kernels.compiler import helper, in_place
from bimpm_runtime.kernels.cosines import (
    COSINES,
    U_SCALES,
    V_SCALES,
    WINNERS,
    add_sum_gradients,
    save_scales,
)
from bimpm_runtime.kernels.lanes import LANES, filled, if_greater, load, store
from bimpm_runtime.kernels.matmul import multiply_into, padded_empty, padded_zeros

Array = np.ndarray
_BLOCK = 24  # pairs of tokens at a time, so that their products stay in the first-level cache


@helper
def match_best(
    u: Array, v: Array, columns: Array, saved: Array, of_v: Array, both_ways: bool
) -> None:
    """The maximum over j of f(uᵢ, vⱼ)ₖ. `both_ways`, it saves that over i in `of_v` too."""
    save_scales(u, v, False, columns, saved)
    size, width = columns.shape
    _start(saved, len(u))
    if both_ways:
        _start(of_v, len(v))
        _copy_rows(saved[V_SCALES], of_v[U_SCALES], len(v))
        _copy_rows(saved[U_SCALES], of_v[V_SCALES], len(u))

    products = padded_empty(_BLOCK, size)
    dots, tokens = padded_empty(_BLOCK, width), np.empty((_BLOCK, 2), np.intp)
    count = 0
    for j in range(len(v)):
        for i in range(len(u)):
            for h in range(0, size, LANES):
                store(products, (count, h), load(u, (i, h)) * load(v, (j, h)))
            tokens[count, 0], tokens[count, 1] = i, j
            count += 1
            if count == _BLOCK or (i == len(u) - 1 and j == len(v) - 1):
                multiply_into(products, columns, dots, count, False)
                _keep_winners(dots, tokens[:count], 0, saved)
                if both_ways:
                    _keep_winners(dots, tokens[:count], 1, of_v)
                count = 0


@in_place
def _start(saved: Array, count: int) -> None:
    for i in range(count):
        for k in range(0, saved.shape[2], LANES):
            store(saved, (COSINES, i, k), filled(-np.inf))
            store(saved, (WINNERS, i, k), filled(0))


@in_place
def _copy_rows(source: Array, target: Array, count: int) -> None:
    for r in range(count):
        for k in range(0, source.shape[1], LANES):
            store(target, (r, k), load(source, (r, k)))


@in_place
def _keep_winners(dots: Array, tokens: Array, way: int, saved: Array) -> None:
    for r in range(len(tokens)):
        i, j = tokens[r, way], tokens[r, 1 - way]
        for k in range(0, dots.shape[1], LANES):
            scale = load(saved, (U_SCALES, i, k)) * load(saved, (V_SCALES, j, k))
            cosine, best = load(dots, (r, k)) * scale, load(saved, (COSINES, i, k))
            winner = if_greater(cosine, best, j, load(saved, (WINNERS, i, k)))
            store(saved, (WINNERS, i, k), winner)
            # A NaN wins no comparison, but must not be hidden.
            store(saved, (COSINES, i, k), if_greater(cosine, best, cosine, best) + 0 * cosine)


@helper
def match_best_backward(
    u: Array, v: Array, rows: Array, saved: Array, d_cosines: Array, gradients: tuple
) -> None:
    """Adds to the `gradients` of `u`, `v` and `rows`, as `add_sum_gradients` does."""
    d_squares = padded_zeros(len(u) + len(v), len(rows))
    _follow_winners(u, v, rows, saved, d_cosines, d_squares, gradients)
    add_sum_gradients(u, v, False, rows, d_squares, gradients)


@in_place
def _follow_winners(
    u: Array,
    v: Array,
    rows: Array,
    saved: Array,
    d_cosines: Array,
    d_squares: Array,
    gradients: tuple,
) -> None:
    d_u, d_v, d_rows = gradients
    for i in range(len(u)):
        for k in range(len(rows)):
            j = np.intp(saved[WINNERS, i, k])
            u_scale, v_scale = saved[U_SCALES, i, k], saved[V_SCALES, j, k]
            shrink = np.float32(-0.5) * d_cosines[i, k] * saved[COSINES, i, k]
            d_squares[i, k] = shrink * u_scale * u_scale
            d_squares[len(u) + j, k] += shrink * v_scale * v_scale
            d_dot = d_cosines[i, k] * u_scale * v_scale
            for h in range(0, u.shape[1], LANES):
                x, y = load(u, (i, h)), load(v, (j, h))
                store(d_rows, (k, h), load(d_rows, (k, h)) + d_dot * x * y)
                if len(d_u):
                    weighted = d_dot * load(rows, (k, h))
                    store(d_u, (i, h), load(d_u, (i, h)) + weighted * y)
                    store(d_v, (j, h), load(d_v, (j, h)) + weighted * x)
