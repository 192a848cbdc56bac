"""Sentences among the rows of a matrix, so that a kernel meets no padding."""

from typing import NamedTuple

import numpy as np

from bimpm_runtime.kernels.compiler import helper, in_place, inlined, kernel
from bimpm_runtime.kernels.lanes import LANES, filled, if_greater, load_part, store, store_part
from bimpm_runtime.kernels.matmul import padded_empty

Array = np.ndarray


class Sentences(NamedTuple):
    """Token t of sentence b is in row `places[starts[b] + t]`."""

    places: Array
    starts: Array
    lengths: Array


def under_mask(mask: Array) -> Sentences:
    """Those of a padded batch, (sentences, tokens), once it is flattened."""
    lengths = mask.sum(1)
    return Sentences(np.flatnonzero(mask), lengths.cumsum() - lengths, lengths)


def in_turn(lengths: Array) -> Sentences:
    """Each straight after the one before."""
    places, starts = _laid_out(lengths.cumsum() - lengths, lengths)
    return Sentences(places, starts, lengths)


def chosen_from(sentences: Sentences, numbers: Array) -> Sentences:
    lengths = sentences.lengths[numbers]
    tokens, starts = _laid_out(sentences.starts[numbers], lengths)
    return Sentences(sentences.places[tokens], starts, lengths)


@kernel
def _laid_out(firsts: Array, lengths: Array) -> tuple[Array, Array]:
    """Runs of numbers end to end, and where each run begins."""
    numbers, starts, n = np.empty(lengths.sum(), np.intp), np.empty(len(lengths), np.intp), 0
    for b in range(len(lengths)):
        starts[b] = n
        for t in range(lengths[b]):
            numbers[n] = firsts[b] + t
            n += 1
    return numbers, starts


@inlined
def of_sentence(values: Array, sentences: Sentences, b: int) -> Array:
    """`values` has an item for each token, as `places` has."""
    return values[sentences.starts[b] : sentences.starts[b] + sentences.lengths[b]]


@helper
def take(states: Array, sentences: Sentences, b: int, direction: int) -> Array:
    """A sentence's rows of `states`, (rows, directions, size), padded."""
    places = of_sentence(sentences.places, sentences, b)
    rows = padded_empty(len(places), states.shape[2])
    for r, place in enumerate(places):
        for h in range(0, states.shape[2], LANES):
            store(rows, (r, h), load_part(states, (place, direction, h)))
    return rows


@in_place
def put(out: Array, places: Array, column: int, rows: Array, count: int) -> None:
    """Sets `out[places, column : column + count]` to the first `count` columns of `rows`."""
    for r, place in enumerate(places):
        target = out[place, column : column + count]
        for h in range(0, count, LANES):
            store_part(target, (h,), load_part(rows, (r, h)))


@kernel
def pool(states: Array, sentences: Sentences) -> Array:
    """Each sentence's mean of its rows, and their maximum beside it. An empty one's mean is 0."""
    width = states.shape[1]
    out = np.empty((len(sentences.lengths), 2, width), np.float32)
    for b in range(len(out)):
        places = of_sentence(sentences.places, sentences, b)
        for h in range(0, width, LANES):
            total, most = filled(0), filled(-np.inf)
            for place in places:
                state = load_part(states, (place, h))
                total, most = total + state, if_greater(state, most, state, most)
            store_part(out, (b, 0, h), total / max(len(places), 1))
            store_part(out, (b, 1, h), most)
    return out.reshape(len(out), 2 * width)
