"""
The match function on the padded rows of one sentence, and its gradient.

`columns` is W² transposed, and `rows` is W² itself. A strategy leaves its result, and what the
gradient will need, in `saved`: a row for each token and a column for each perspective.
"""

import numpy as np

from bimpm_runtime.kernels.compiler import helper
from bimpm_runtime.kernels.lanes import LANES, if_greater, load, root, store
from bimpm_runtime.kernels.matmul import multiply_into, padded_empty, padded_zeros, product

Array = np.ndarray
SAVED = COSINES, U_SCALES, V_SCALES, WINNERS = tuple(range(4))
# A vector shorter than the root of this counts as zero, and its cosines are 0.
SMALLEST_SQUARED_NORM = 1e-16


@helper
def _times(x: Array, y: Array) -> Array:
    out = padded_empty(*x.shape)
    for r in range(len(x)):
        for h in range(0, x.shape[1], LANES):
            store(out, (r, h), load(x, (r, h)) * load(y, (r, h)))
    return out


@helper
def save_scales(x: Array, columns: Array, saved: Array, slot: int) -> None:
    """1 / |Wₖ ∘ xᵣ|."""
    squares = product(_times(x, x), columns)
    for r in range(len(x)):
        for k in range(0, columns.shape[1], LANES):
            square = load(squares, (r, k))
            square = if_greater(SMALLEST_SQUARED_NORM, square, SMALLEST_SQUARED_NORM, square)
            store(saved, (slot, r, k), 1 / root(square))


@helper
def match_rows(u: Array, v: Array, columns: Array, saved: Array) -> None:
    """f(uᵣ, vᵣ) for each row."""
    save_scales(u, columns, saved, U_SCALES)
    save_scales(v, columns, saved, V_SCALES)
    dots = product(_times(u, v), columns)
    for r in range(len(u)):
        for k in range(0, columns.shape[1], LANES):
            scale = load(saved, (U_SCALES, r, k)) * load(saved, (V_SCALES, r, k))
            store(saved, (COSINES, r, k), load(dots, (r, k)) * scale)


@helper
def match_rows_backward(
    u: Array, v: Array, rows: Array, saved: Array, d_cosines: Array, d_u: Array, d_rows: Array
) -> Array:
    """Adds to `d_u` and `d_rows`, and returns the gradient of `v`."""
    d_dots = np.empty((3, *d_cosines.shape), np.float32)
    for r in range(len(u)):
        for k in range(0, d_cosines.shape[1], LANES):
            u_scale, v_scale = load(saved, (U_SCALES, r, k)), load(saved, (V_SCALES, r, k))
            shrink = -0.5 * load(d_cosines, (r, k)) * load(saved, (COSINES, r, k))
            store(d_dots, (0, r, k), load(d_cosines, (r, k)) * u_scale * v_scale)
            store(d_dots, (1, r, k), shrink * u_scale * u_scale)
            store(d_dots, (2, r, k), shrink * v_scale * v_scale)
    d_v = padded_zeros(*v.shape)
    add_dot_gradients(d_dots[0], u, v, rows, d_u, d_v, d_rows)
    add_dot_gradients(d_dots[1], u, u, rows, d_u, d_u, d_rows)
    add_dot_gradients(d_dots[2], v, v, rows, d_v, d_v, d_rows)
    return d_v


@helper
def add_dot_gradients(
    d_dots: Array, x: Array, y: Array, rows: Array, d_x: Array, d_y: Array, d_rows: Array
) -> None:
    """The gradients of (xᵣ ∘ yᵣ) · Wₖ²."""
    d_products = product(d_dots, rows)
    for r in range(len(x)):
        for h in range(0, x.shape[1], LANES):
            d_product = load(d_products, (r, h))
            store(d_x, (r, h), load(d_x, (r, h)) + d_product * load(y, (r, h)))
            store(d_y, (r, h), load(d_y, (r, h)) + d_product * load(x, (r, h)))
    multiply_into(d_dots.T, _times(x, y), d_rows, len(rows), True)


@helper
def match_mean(u: Array, v: Array, columns: Array, saved: Array) -> None:
    """The mean over j of f(uᵢ, vⱼ)ₖ. Only prediction uses this."""
    save_scales(u, columns, saved, U_SCALES)
    save_scales(v, columns, saved, V_SCALES)
    keys = padded_empty(*columns.shape)
    multiply_into(v.T, saved[V_SCALES, : len(v)], keys, len(keys), False)
    dots = product(u, _times(keys, columns))
    for r in range(len(u)):
        for k in range(0, columns.shape[1], LANES):
            scale = load(saved, (U_SCALES, r, k)) / len(v)
            store(saved, (COSINES, r, k), load(dots, (r, k)) * scale)
