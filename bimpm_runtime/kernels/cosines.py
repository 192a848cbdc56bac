"""
The match function on the padded rows of one sentence, and its gradient.

`columns` is W² transposed, and `rows` is W² itself. A strategy leaves its result, and what the
gradient will need, in `saved`: a row for each token and a column for each perspective.
"""

import numpy as np

from bimpm_runtime.kernels.compiler import helper, in_place, inlined
from bimpm_runtime.kernels.lanes import LANES, if_greater, load, root, store
from bimpm_runtime.kernels.matmul import (
    add_products,
    multiply_into,
    padded_empty,
    padded_zeros,
    product,
    set_products,
)

Array = np.ndarray
SAVED = COSINES, U_SCALES, V_SCALES, WINNERS = tuple(range(4))
# A vector shorter than the root of this counts as zero, and its cosines are 0.
SMALLEST_SQUARED_NORM = 1e-16


@inlined
def _terms(u: Array, v: Array, paired: bool) -> Array:
    """The rows of u², of v² and, if they are `paired`, of u ∘ v. One product weighs them all."""
    terms = padded_empty(len(u) + len(v) + paired * len(u), u.shape[1])
    set_products(terms, 0, u, u)
    set_products(terms, len(u), v, v)
    if paired:
        set_products(terms, 2 * len(u), u, v)
    return terms


@in_place
def _save_inverse_roots(squares: Array, first: int, count: int, saved: Array, slot: int) -> None:
    for r in range(count):
        for k in range(0, squares.shape[1], LANES):
            square = load(squares, (first + r, k))
            square = if_greater(SMALLEST_SQUARED_NORM, square, SMALLEST_SQUARED_NORM, square)
            store(saved, (slot, r, k), 1 / root(square))


@helper
def save_scales(u: Array, v: Array, paired: bool, columns: Array, saved: Array) -> Array:
    """Saves 1 / |Wₖ ∘ xᵣ| of both, and returns the weighted sums of their `_terms`."""
    sums = product(_terms(u, v, paired), columns)
    _save_inverse_roots(sums, 0, len(u), saved, U_SCALES)
    _save_inverse_roots(sums, len(u), len(v), saved, V_SCALES)
    return sums


@helper
def match_rows(u: Array, v: Array, columns: Array, saved: Array) -> None:
    """f(uᵣ, vᵣ) for each row."""
    sums = save_scales(u, v, True, columns, saved)
    for r in range(len(u)):
        for k in range(0, columns.shape[1], LANES):
            scale = load(saved, (U_SCALES, r, k)) * load(saved, (V_SCALES, r, k))
            store(saved, (COSINES, r, k), load(sums, (2 * len(u) + r, k)) * scale)


@helper
def match_rows_backward(
    u: Array, v: Array, rows: Array, saved: Array, d_cosines: Array, d_u: Array, d_rows: Array
) -> Array:
    """Adds to `d_u` and `d_rows`, and returns the gradient of `v`."""
    d_sums, d_v = padded_empty(3 * len(u), len(rows)), padded_zeros(*v.shape)
    for r in range(len(u)):
        for k in range(0, len(rows), LANES):
            u_scale, v_scale = load(saved, (U_SCALES, r, k)), load(saved, (V_SCALES, r, k))
            shrink = -0.5 * load(d_cosines, (r, k)) * load(saved, (COSINES, r, k))
            store(d_sums, (r, k), shrink * u_scale * u_scale)
            store(d_sums, (len(u) + r, k), shrink * v_scale * v_scale)
            store(d_sums, (2 * len(u) + r, k), load(d_cosines, (r, k)) * u_scale * v_scale)
    add_sum_gradients(u, v, True, rows, d_sums, (d_u, d_v, d_rows))
    return d_v


@helper
def add_sum_gradients(
    u: Array, v: Array, paired: bool, rows: Array, d_sums: Array, gradients: tuple
) -> None:
    """
    Adds to the `gradients` of `u`, `v` and `rows`, from that of what `save_scales` returns. The
    first two have no rows if they are not wanted.
    """
    d_u, d_v, d_rows = gradients
    multiply_into(d_sums.T, _terms(u, v, paired), d_rows, len(rows), True)
    if not len(d_u):
        return
    d_terms = product(d_sums, rows)
    add_products(d_u, 2, d_terms, 0, u)
    add_products(d_v, 2, d_terms, len(u), v)
    if paired:
        add_products(d_u, 1, d_terms, 2 * len(u), v)
        add_products(d_v, 1, d_terms, 2 * len(u), u)


@helper
def match_mean(u: Array, v: Array, columns: Array, saved: Array) -> None:
    """The mean over j of f(uᵢ, vⱼ)ₖ. Only prediction uses this."""
    save_scales(u, v, False, columns, saved)
    keys = padded_empty(*columns.shape)
    multiply_into(v.T, saved[V_SCALES, : len(v)], keys, len(keys), False)
    set_products(keys, 0, keys, columns)
    dots = product(u, keys)
    for r in range(len(u)):
        for k in range(0, columns.shape[1], LANES):
            scale = load(saved, (U_SCALES, r, k)) / len(v)
            store(saved, (COSINES, r, k), load(dots, (r, k)) * scale)
