"""Soft alignment for one side, a pair at a time, and its gradient."""

from typing import NamedTuple

import numpy as np

from bimpm_runtime.kernels.attention import add_similarity_gradients, similarities
from bimpm_runtime.kernels.compiler import helper, in_place, inlined, kernel
from bimpm_runtime.kernels.lanes import LANES, if_greater, load, load_part, store
from bimpm_runtime.kernels.matching import Sides, add_gradients
from bimpm_runtime.kernels.matmul import (
    add_products,
    multiply_into,
    padded_empty,
    padded_zeros,
    product,
    set_products,
    transposed,
)
from bimpm_runtime.kernels.sentences import of_sentence, put, take
from bimpm_runtime.kernels.threads import Threads, in_parts

Array = np.ndarray
OF_TOKEN, OF_MATCH, OF_PRODUCT = range(3)


class Alignment(NamedTuple):
    sharpness: float
    # The dense layer's three blocks, (directions, 3, size, hidden), padded. Each is transposed for
    # the gradient.
    weights: Array
    bias: Array  # (directions, hidden)


@kernel
def align(threads: Threads, sides: Sides, layer: Alignment, features: Array, column: int) -> None:
    """Fills the `features` from `column` on."""
    in_parts(threads, _align, (sides, layer, features, column))


@helper
def _align(
    part: int, parts: int, sides: Sides, layer: Alignment, features: Array, column: int
) -> None:
    directions, hidden = layer.bias.shape
    for b in range(part, len(sides.p_sentences.lengths), parts):
        u, v, _, shares = _compare(sides, b, layer.sharpness)
        places = of_sentence(sides.feature_rows, sides.p_sentences, b)
        for d in range(directions):
            rows = _contrast(u[d], product(shares, v[d]), layer.weights[d], layer.bias[d])
            put(features, places, column + d * hidden, rows, hidden)


@helper
def _compare(sides: Sides, b: int, sharpness: float) -> tuple[list, list, list, Array]:
    """Both sentences and their cosines in each direction, and the softmax over j of the mean."""
    _, directions, size = sides.p.shape
    u = [take(sides.p, sides.p_sentences, b, d) for d in range(directions)]
    v = [take(sides.q, sides.q_sentences, b, d) for d in range(directions)]
    a = [similarities(u[d], v[d], size) for d in range(directions)]
    length, factor = len(v[0]), np.float32(sharpness / directions)
    shares = padded_zeros(len(u[0]), length)
    for cosines in a:
        for i in range(len(shares)):
            for j in range(0, length, LANES):
                store(shares, (i, j), load(shares, (i, j)) + load(cosines, (i, j)))
    for i in range(len(shares) if length else 0):
        best, total = shares[i, :length].max(), np.float32(0)
        for j in range(length):
            shares[i, j] = np.exp(factor * (shares[i, j] - best))
            total += shares[i, j]
        for j in range(0, length, LANES):
            store(shares, (i, j), load(shares, (i, j)) / total)
    return u, v, a, shares


@inlined
def _times(x: Array, y: Array) -> Array:
    out = padded_empty(*x.shape)
    set_products(out, 0, x, y)
    return out


@helper
def _contrast(u: Array, match: Array, weights: Array, bias: Array) -> Array:
    total = product(u, weights[OF_TOKEN])
    multiply_into(match, weights[OF_MATCH], total, len(u), True)
    multiply_into(_times(u, match), weights[OF_PRODUCT], total, len(u), True)
    for r in range(len(u)):
        for h in range(0, total.shape[1], LANES):
            value = load(total, (r, h)) + load_part(bias, (h,))
            store(total, (r, h), if_greater(0, value, 0, value))
    return total


@kernel
def align_backward(
    threads: Threads, sides: Sides, layer: Alignment, d_totals: Array, gradients: tuple
) -> None:
    """
    `d_totals` is the gradient before the ReLU, (rows, directions, hidden). It adds to each
    part's sum of the `gradients` of the sharpness and of the weights, and to those of P and Q,
    (rows, width), unless they have no rows.
    """
    in_parts(threads, _align_backward, (sides, layer, d_totals, gradients))


@helper
def _align_backward(
    part: int, parts: int, sides: Sides, layer: Alignment, d_totals: Array, gradients: tuple
) -> None:
    (d_sharpness, d_weights, d_p, d_q), (_, directions, size) = gradients, sides.p.shape
    for b in range(part, len(sides.p_sentences.lengths), parts):
        u, v, a, shares = _compare(sides, b, layer.sharpness)
        d_scores, found = padded_zeros(*shares.shape), []
        for d in range(directions):
            d_total, match = take(d_totals, sides.p_sentences, b, d), product(shares, v[d])
            d_match, d_product = _contrast_backward(
                u[d], match, layer.weights[d], d_total, d_weights[part, d]
            )
            multiply_into(d_match, transposed(v[d], size), d_scores, len(d_match), True)
            found.append((d_total, match, d_match, d_product))
        _through_softmax(d_scores, shares, len(v[0]))
        for d in range(directions):
            d_sharpness[part] += _sum_of_products(d_scores, a[d]) / directions
        if not len(d_p):
            continue
        for d, (d_total, match, d_match, d_product) in enumerate(found):
            d_u, d_v = product(d_total, layer.weights[d, OF_TOKEN]), padded_zeros(*v[d].shape)
            add_products(d_u, 1, d_product, 0, match)
            multiply_into(shares.T, d_match, d_v, len(d_v), True)
            factors = np.full(len(d_u), layer.sharpness / directions, np.float32)
            add_similarity_gradients(u[d], v[d], a[d], d_scores, factors, d_u, d_v)
            add_gradients(sides, b, d, (d_u, d_v), (d_p, d_q))


@helper
def _contrast_backward(
    u: Array, match: Array, weights: Array, d_total: Array, d_weights: Array
) -> tuple[Array, Array]:
    """Adds to `d_weights`. Returns the gradients of the match, and of its product with `u`."""
    for block, inputs in enumerate((u, match, _times(u, match))):
        multiply_into(d_total.T, inputs, d_weights[block], weights.shape[1], True)
    d_match, d_product = product(d_total, weights[OF_MATCH]), product(d_total, weights[OF_PRODUCT])
    add_products(d_match, 1, d_product, 0, u)
    return d_match, d_product


@in_place
def _through_softmax(d_shares: Array, shares: Array, length: int) -> None:
    """Turns the gradient of the shares into that of the scores."""
    for i in range(len(shares)):
        mean = np.float32(0)
        for j in range(length):
            mean += shares[i, j] * d_shares[i, j]
        for j in range(0, length, LANES):
            store(d_shares, (i, j), load(shares, (i, j)) * (load(d_shares, (i, j)) - mean))


@in_place
def _sum_of_products(x: Array, y: Array) -> np.float32:
    total = np.float32(0)
    for r in range(len(x)):
        for c in range(x.shape[1]):
            total += x[r, c] * y[r, c]
    return total
