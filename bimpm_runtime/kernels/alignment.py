"""Soft alignment for one side, in prediction."""

import numpy as np

from bimpm_runtime.kernels.attention import similarities
from bimpm_runtime.kernels.compiler import helper, kernel
from bimpm_runtime.kernels.lanes import LANES, if_greater, load, store
from bimpm_runtime.kernels.matching import Sides
from bimpm_runtime.kernels.matmul import multiply_into, padded_empty, padded_zeros, product
from bimpm_runtime.kernels.sentences import of_sentence, put, take

Array = np.ndarray


@kernel
def align(
    sides: Sides, sharpness: float, weights: Array, bias: Array, features: Array, column: int
) -> None:
    """
    Fills the `features` from `column` on. `weights` is (directions, 3, size, hidden), padded: the
    dense layer's blocks for a token, its match and their product. `bias` is (directions, hidden).
    """
    (directions, hidden), padded_bias = bias.shape, padded_zeros(*bias.shape)
    put(padded_bias, np.arange(directions), 0, bias, hidden)
    for b in range(len(sides.p_sentences.lengths)):
        u = [take(sides.p, sides.p_sentences, b, d) for d in range(directions)]
        v = [take(sides.q, sides.q_sentences, b, d) for d in range(directions)]
        shares = _shares(u, v, sides.p.shape[2], np.float32(sharpness / directions))
        places = of_sentence(sides.feature_rows, sides.p_sentences, b)
        for d in range(directions):
            rows = _contrast(u[d], product(shares, v[d]), weights[d], padded_bias[d])
            put(features, places, column + d * hidden, rows, hidden)


@helper
def _shares(u: list, v: list, size: int, factor: float) -> Array:
    """The softmax over j of `factor` times the directions' sum of cos(uᵢ, vⱼ)."""
    scores, length = similarities(u[0], v[0], size), len(v[0])
    for d in range(1, len(u)):
        other = similarities(u[d], v[d], size)
        for i in range(len(scores)):
            for j in range(length):
                scores[i, j] += other[i, j]
    for i in range(len(scores) if length else 0):
        best, total = scores[i, :length].max(), np.float32(0)
        for j in range(length):
            scores[i, j] = np.exp(factor * (scores[i, j] - best))
            total += scores[i, j]
        for j in range(0, length, LANES):
            store(scores, (i, j), load(scores, (i, j)) / total)
    return scores


@helper
def _contrast(u: Array, match: Array, weights: Array, bias: Array) -> Array:
    total, products = product(u, weights[0]), padded_empty(*u.shape)
    multiply_into(match, weights[1], total, len(u), True)
    for r in range(len(u)):
        for h in range(0, u.shape[1], LANES):
            store(products, (r, h), load(u, (r, h)) * load(match, (r, h)))
    multiply_into(products, weights[2], total, len(u), True)
    for r in range(len(u)):
        for h in range(0, total.shape[1], LANES):
            value = load(total, (r, h)) + load(bias, (h,))
            store(total, (r, h), if_greater(0, value, 0, value))
    return total
