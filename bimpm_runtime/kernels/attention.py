"""The vector that a token attends to under each strategy but max-pooling, and its gradient."""

import numpy as np

from bimpm_runtime.kernels.compiler import helper, in_place
from bimpm_runtime.kernels.cosines import SMALLEST_SQUARED_NORM
from bimpm_runtime.kernels.lanes import LANES, load, store
from bimpm_runtime.kernels.matmul import (
    multiply_into,
    padded_empty,
    padded_zeros,
    product,
    transposed,
)

Array = np.ndarray
STRATEGIES = "full", "max_pooling", "attentive", "max_attentive", "mean_pooling"
FULL, MAX_POOLING, ATTENTIVE, MAX_ATTENTIVE, MEAN_POOLING = range(len(STRATEGIES))


@helper
def _scales(x: Array) -> Array:
    scales = np.empty(len(x), np.float32)
    for r in range(len(x)):
        square = np.float32(0)
        for h in range(x.shape[1]):
            square += x[r, h] * x[r, h]
        scales[r] = 1 / np.sqrt(max(square, np.float32(SMALLEST_SQUARED_NORM)))
    return scales


@helper
def similarities(u: Array, v: Array, size: int) -> Array:
    """aᵢⱼ = cos(uᵢ, vⱼ), padded."""
    a, u_scales, v_scales = product(u, transposed(v, size)), _scales(u), _scales(v)
    for i in range(len(u)):
        for j in range(len(v)):
            a[i, j] *= u_scales[i] * v_scales[j]
    return a


@helper
def attention_shares(strategy: int, a: Array, length: int, backward: bool) -> Array:
    """Token i is matched with Σⱼ shares[i, j] vⱼ."""
    shares = padded_zeros(len(a), length)
    for i in range(len(a)):
        if strategy == FULL:
            shares[i, 0 if backward else length - 1] = 1
        elif strategy == MAX_ATTENTIVE:
            shares[i, a[i, :length].argmax()] = 1
        else:
            sign = np.sign(a[i].sum())
            for j in range(0, length, LANES):
                store(shares, (i, j), sign * load(a, (i, j)))
    return shares


@helper
def add_attention_gradients(
    u: Array, v: Array, size: int, a: Array, d_attended: Array, d_u: Array, d_v: Array
) -> None:
    """Attentive shares depend on both sentences, through `a`."""
    signs = np.empty(len(u), np.float32)
    for i in range(len(u)):
        signs[i] = np.sign(a[i].sum())
    add_similarity_gradients(u, v, a, product(d_attended, transposed(v, size)), signs, d_u, d_v)


@helper
def add_similarity_gradients(
    u: Array, v: Array, a: Array, d_scores: Array, factors: Array, d_u: Array, d_v: Array
) -> None:
    """From the gradient of the scores `factors[i] * a[i, j]`."""
    d_dots, u_scales, v_scales = padded_empty(*a.shape), _scales(u), _scales(v)
    u_shrinks, v_shrinks = np.zeros(len(u), np.float32), np.zeros(len(v), np.float32)
    for i in range(len(u)):
        for j in range(len(v)):
            d_a = factors[i] * d_scores[i, j]
            u_shrinks[i] += d_a * a[i, j] * u_scales[i] * u_scales[i]
            v_shrinks[j] += d_a * a[i, j] * v_scales[j] * v_scales[j]
            d_dots[i, j] = d_a * u_scales[i] * v_scales[j]
    multiply_into(d_dots, v, d_u, len(u), True)
    multiply_into(d_dots.T, u, d_v, len(v), True)
    _shrink(d_u, u, u_shrinks)
    _shrink(d_v, v, v_shrinks)


@in_place
def _shrink(d_x: Array, x: Array, factors: Array) -> None:
    for r in range(len(x)):
        for h in range(0, x.shape[1], LANES):
            store(d_x, (r, h), load(d_x, (r, h)) - factors[r] * load(x, (r, h)))
