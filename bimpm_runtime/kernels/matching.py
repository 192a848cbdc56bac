"""The paper's strategies for one side, a pair at a time, so that the work stays in the cache."""

from typing import NamedTuple

import numpy as np

from bimpm_runtime.kernels.attention import (
    ATTENTIVE,
    MAX_ATTENTIVE,
    MAX_POOLING,
    MEAN_POOLING,
    add_attention_gradients,
    attention_shares,
    similarities,
)
from bimpm_runtime.kernels.compiler import helper, kernel
from bimpm_runtime.kernels.cosines import COSINES, match_mean, match_rows, match_rows_backward
from bimpm_runtime.kernels.matmul import multiply_into, padded_empty, padded_zeros, product
from bimpm_runtime.kernels.max_pooling import match_best, match_best_backward
from bimpm_runtime.kernels.sentences import Sentences, of_sentence, put, take
from bimpm_runtime.kernels.threads import Threads, in_parts

Array = np.ndarray


class Sides(NamedTuple):
    """P is described against Q. Both are (rows, directions, size)."""

    p: Array
    p_sentences: Sentences
    q: Array
    q_sentences: Sentences
    feature_rows: Array  # for each of P's tokens


class Strategies(NamedTuple):
    codes: Array
    weights: Array  # W² for each strategy and direction, padded; transposed for `describe`
    num_features: int  # that each gives for a direction
    column: int  # of the first feature
    # With shared weights, max-pooling finds Q's features too. They go to these rows, if any.
    rows_of_q: Array = np.empty(0, np.intp)


@kernel
def describe(
    threads: Threads, sides: Sides, strategies: Strategies, outputs: tuple, learns: bool
) -> None:
    """
    The `outputs` are the features, and what is saved of the work. That has room for each pair and
    direction if a gradient is to come, and otherwise for each part.
    """
    in_parts(threads, _describe, (sides, strategies, outputs, learns))


@helper
def _describe(
    part: int, parts: int, sides: Sides, strategies: Strategies, outputs: tuple, learns: bool
) -> None:
    (codes, columns, count, column, rows_of_q), (features, all_saved) = strategies, outputs
    batch, directions = len(sides.p_sentences.lengths), sides.p.shape[1]
    for task in range(part, batch * directions, parts):
        d, b = divmod(task, batch)
        if sides.q_sentences.lengths[b] == 0:
            continue
        u, v, a = _take_pair(sides, b, d, codes)
        saved = all_saved[task if learns else part]
        places = of_sentence(sides.feature_rows, sides.p_sentences, b)
        for s, code in enumerate(codes):
            first = column + (s * directions + d) * count
            if code == MAX_POOLING:
                q_places = of_sentence(rows_of_q, sides.q_sentences, b)
                of_v = padded_empty(len(q_places), count)
                match_best(u, v, columns[s, d], saved[s], of_v)
                put(features, q_places, first, of_v, count)
            elif code == MEAN_POOLING:
                match_mean(u, v, columns[s, d], saved[s])
            else:
                attended = product(attention_shares(code, a, len(v), d == 1), v)
                match_rows(u, attended, columns[s, d], saved[s])
            put(features, places, first, saved[s, COSINES], count)


@helper
def _take_pair(sides: Sides, b: int, d: int, codes: Array) -> tuple[Array, Array, Array]:
    """Both sentences, and their cosines if some strategy reads them."""
    u, v = take(sides.p, sides.p_sentences, b, d), take(sides.q, sides.q_sentences, b, d)
    for code in codes:
        if code == ATTENTIVE or code == MAX_ATTENTIVE:  # noqa: SIM109
            return u, v, similarities(u, v, sides.p.shape[2])
    return u, v, padded_zeros(len(u), 0)


@kernel
def describe_backward(
    threads: Threads, sides: Sides, strategies: Strategies, inputs: tuple, gradients: tuple
) -> None:
    """
    The `inputs` are the features' gradient, (rows, strategies * directions, l), and what was saved.
    Fills the `gradients` of P and Q, (rows, width), unless they have no rows, and each part's
    share of that of the weights.
    """
    in_parts(threads, _describe_backward, (sides, strategies, inputs, gradients))


@helper
def _describe_backward(
    part: int, parts: int, sides: Sides, strategies: Strategies, inputs: tuple, gradients: tuple
) -> None:
    (d_features, all_saved), (d_p, d_q, d_weights) = inputs, gradients
    p_sentences, q_sentences = sides.p_sentences, sides.q_sentences
    batch, (_, directions, size) = len(p_sentences.lengths), sides.p.shape
    wanted = len(d_p) > 0
    for task in range(part, batch * directions, parts):
        d, b = divmod(task, batch)
        if q_sentences.lengths[b] == 0:
            continue
        u, v, a = _take_pair(sides, b, d, strategies.codes)
        d_u, d_v = padded_zeros(wanted * len(u), size), padded_zeros(wanted * len(v), size)
        for s, code in enumerate(strategies.codes):
            saved, rows = all_saved[task, s], strategies.weights[s, d]
            d_rows = d_weights[part, s, d]
            d_cosines = take(d_features, p_sentences, b, s * directions + d)
            if code == MAX_POOLING:
                match_best_backward(u, v, rows, saved, d_cosines, (d_u, d_v, d_rows))
                continue
            shares = attention_shares(code, a, len(v), d == 1)
            attended = product(shares, v)
            d_attended = match_rows_backward(u, attended, rows, saved, d_cosines, d_u, d_rows)
            multiply_into(shares.T, d_attended, d_v, len(d_v), True)
            if code == ATTENTIVE and wanted:
                add_attention_gradients(u, v, size, a, d_attended, d_u, d_v)
        if wanted:
            put_gradients(sides, b, d, (d_u, d_v), (d_p, d_q))


@helper
def put_gradients(sides: Sides, b: int, d: int, of_pair: tuple, of_batch: tuple) -> None:
    size = sides.p.shape[2]
    for n, sentences in enumerate((sides.p_sentences, sides.q_sentences)):
        put(of_batch[n], of_sentence(sentences.places, sentences, b), d * size, of_pair[n], size)
