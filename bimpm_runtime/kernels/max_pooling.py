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
def match_best(u: Array, v: Array, columns: Array, saved: Array, of_v: Array) -> None:
    """The maximum over j of f(uᵢ, vⱼ)ₖ. If `of_v` has rows, they get the maximum over i."""
    save_scales(u, v, False, columns, saved)
    size, width = columns.shape
    for i in range(len(u)):
        for k in range(0, width, LANES):
            store(saved, (COSINES, i, k), filled(-np.inf))
            store(saved, (WINNERS, i, k), filled(0))

    of_v.fill(-np.inf if len(u) else 0)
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
                _keep_winners(dots, tokens, count, saved, of_v)
                count = 0


@in_place
def _keep_winners(dots: Array, tokens: Array, count: int, saved: Array, of_v: Array) -> None:
    for r in range(count):
        i, j = tokens[r, 0], tokens[r, 1]
        for k in range(0, dots.shape[1], LANES):
            scale = load(saved, (U_SCALES, i, k)) * load(saved, (V_SCALES, j, k))
            cosine, best = load(dots, (r, k)) * scale, load(saved, (COSINES, i, k))
            winner = if_greater(cosine, best, j, load(saved, (WINNERS, i, k)))
            store(saved, (WINNERS, i, k), winner)
            # A NaN wins no comparison, but must not be hidden.
            store(saved, (COSINES, i, k), if_greater(cosine, best, cosine, best) + 0 * cosine)
            if len(of_v):
                best = load(of_v, (j, k))
                store(of_v, (j, k), if_greater(cosine, best, cosine, best) + 0 * cosine)


@helper
def match_best_backward(
    u: Array, v: Array, rows: Array, saved: Array, d_cosines: Array, gradients: tuple
) -> None:
    """Adds to the `gradients` of `u`, `v` and `rows`."""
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
