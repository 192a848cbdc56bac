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
from bimpm_runtime.kernels.compiler import helper, in_place, kernel
from bimpm_runtime.kernels.cosines import COSINES, match_mean, match_rows, match_rows_backward
from bimpm_runtime.kernels.lanes import LANES, load, load_part, store_part
from bimpm_runtime.kernels.matmul import multiply_into, padded_zeros, product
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


def describe_ways(
    threads: Threads,
    ways: list[Sides],
    runs: list[Strategies],
    features: Array,
    saved: Array,
    learns: bool,
) -> None:
    """
    P against Q and perhaps Q against P, each by its own run of strategies or by a shared one.

    `saved` is what each way keeps of the work. It has room for each pair and direction if a
    gradient is to come, and otherwise for each part.
    """
    if len(ways) > len(runs) and runs[0].codes.tolist() == [MAX_POOLING]:
        # The same cosines serve both ways.
        describe(threads, ways[0], runs[0], (features, saved, ways[1].feature_rows), learns)
        return
    for way, sides in enumerate(ways):
        outputs = features, saved[way : way + 1], sides.feature_rows
        describe(threads, sides, runs[way % len(runs)], outputs, learns)


@kernel
def describe(
    threads: Threads, sides: Sides, strategies: Strategies, outputs: tuple, learns: bool
) -> None:
    """The `outputs` are the features, `saved` for one way or for both, and the second's rows."""
    in_parts(threads, _describe, (sides, strategies, outputs, learns))


@helper
def _describe(
    part: int, parts: int, sides: Sides, strategies: Strategies, outputs: tuple, learns: bool
) -> None:
    (codes, columns, count, column), (features, all_saved, rows_of_q) = strategies, outputs
    batch, directions = len(sides.p_sentences.lengths), sides.p.shape[1]
    for task in range(part, batch * directions, parts):
        d, b = divmod(task, batch)
        if sides.q_sentences.lengths[b] == 0:
            continue
        u, v, a = _take_pair(sides, b, d, codes)
        room, both_ways = task if learns else part, len(all_saved) == 2 and len(u) > 0
        places = of_sentence(sides.feature_rows, sides.p_sentences, b)
        for s, code in enumerate(codes):
            first, saved = column + (s * directions + d) * count, all_saved[0, room, s]
            if code == MAX_POOLING:
                of_v = all_saved[-1, room, s]  # For one way, it is left alone.
                match_best(u, v, columns[s, d], saved, of_v, both_ways)
                if both_ways:
                    q_places = of_sentence(rows_of_q, sides.q_sentences, b)
                    put(features, q_places, first, of_v[COSINES], count)
            elif code == MEAN_POOLING:
                match_mean(u, v, columns[s, d], saved)
            else:
                attended = product(attention_shares(code, a, len(v), d == 1), v)
                match_rows(u, attended, columns[s, d], saved)
            put(features, places, first, saved[COSINES], count)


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
    Adds to the `gradients` of P and Q, (rows, width), unless they have no rows, and to each
    part's share of that of the weights.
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
            add_gradients(sides, b, d, (d_u, d_v), (d_p, d_q))


@in_place
def add_gradients(sides: Sides, b: int, d: int, of_pair: tuple, of_batch: tuple) -> None:
    size = sides.p.shape[2]
    for n, sentences in enumerate((sides.p_sentences, sides.q_sentences)):
        for r, place in enumerate(of_sentence(sentences.places, sentences, b)):
            row = of_batch[n][place, d * size : (d + 1) * size]
            for h in range(0, size, LANES):
                store_part(row, (h,), load_part(row, (h,)) + load(of_pair[n], (r, h)))
