"""The paper's strategies for one side, a pair at a time, so that the work stays in the cache."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.kernels.cosines import COSINES, NOTES, match_rows, unmatch_rows
from bimpm_allennlp.modules.kernels.lanes import LANES, load, load_part, store, store_part
from bimpm_allennlp.modules.kernels.launch import helper, kernel
from bimpm_allennlp.modules.kernels.matmul import multiply_into, padded, padded_zeros, product
from bimpm_allennlp.modules.kernels.max_pooling import match_best, unmatch_best
from bimpm_allennlp.modules.kernels.partners import (
    ATTENTIVE,
    MAX_POOLING,
    add_attention_gradients,
    partner_shares,
    similarities,
)

Array = np.ndarray


class FusedMatching(torch.autograd.Function):
    """
    Describes P against Q: (batch, M, strategies * directions * l), zero on padding.

    `p` and `q` are (batch, tokens, directions * size), and `weights` is W² as (strategies,
    directions, l, size).
    """

    @staticmethod
    def forward(
        ctx: Any, p: Tensor, p_mask: Tensor, q: Tensor, q_mask: Tensor, weights: Tensor,
        strategies: Array, learns: bool,
    ) -> Tensor:  # fmt: skip
        count, directions, perspectives, _ = weights.shape
        sides = _as_arrays(p, p_mask, q, q_mask, directions)
        columns = padded(weights.detach().numpy().swapaxes(2, 3))
        hands = torch.get_num_threads()
        features = p.new_zeros(*p_mask.shape, count * directions * perspectives)
        # With no gradient to come, each thread writes over its last pair's notes.
        notes = p.new_empty(
            directions * len(p) if learns else hands,
            *(count, len(NOTES), max(p.shape[1], q.shape[1]), columns.shape[3]),
        )
        by_strategy = features.numpy().reshape(*p_mask.shape, count * directions, perspectives)
        _forward(*sides, strategies, columns, notes, by_strategy, hands, learns)
        ctx.strategies = strategies
        ctx.save_for_backward(p, p_mask, q, q_mask, weights, notes)
        return features

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_features: Tensor) -> tuple:
        p, p_mask, q, q_mask, weights, notes = ctx.saved_tensors
        count, directions, perspectives, size = weights.shape
        sides = _as_arrays(p, p_mask, q, q_mask, directions)
        rows = padded(weights.detach().numpy())
        d_p, d_q = p.new_zeros(sides[0].shape), q.new_zeros(sides[2].shape)
        d_rows = p.new_zeros(torch.get_num_threads(), *rows.shape)
        d_features = d_features.contiguous().view(*p_mask.shape, count * directions, perspectives)
        _backward(*sides, ctx.strategies, rows, notes, d_features, d_p, d_q, d_rows)
        return d_p.flatten(2), None, d_q.flatten(2), None, d_rows.sum(0)[..., :size], None, None


def _as_arrays(p: Tensor, p_mask: Tensor, q: Tensor, q_mask: Tensor, directions: int) -> list:
    arrays = [np.ascontiguousarray(x.detach().numpy()) for x in (p, p_mask, q, q_mask)]
    size = p.shape[2] // directions
    arrays[::2] = (x.reshape(*x.shape[:2], directions, size) for x in arrays[::2])
    return arrays


@helper
def _take(batch: Array, b: int, tokens: Array, part: int) -> Array:
    """`batch[b, tokens, part]`, padded."""
    rows = padded_zeros(len(tokens), batch.shape[3])
    for r, token in enumerate(tokens):
        for h in range(0, batch.shape[3], LANES):
            store(rows, (r, h), load_part(batch, (b, token, part, h)))
    return rows


@helper
def _put(batch: Array, b: int, tokens: Array, part: int, rows: Array) -> None:
    for r, token in enumerate(tokens):
        for h in range(0, batch.shape[3], LANES):
            store_part(batch, (b, token, part, h), load(rows, (r, h)))


@kernel
def _forward(
    p: Array, p_mask: Array, q: Array, q_mask: Array, strategies: Array, columns: Array,
    notes: Array, features: Array, hands: int, learns: bool,
) -> None:  # fmt: skip
    for hand in prange(hands):
        for task in range(np.intp(hand), len(p) * p.shape[2], hands):
            d, b = divmod(task, len(p))
            own_notes = notes[task if learns else np.intp(hand)]
            _describe(p, p_mask[b], q, q_mask[b], b, d, strategies, columns, own_notes, features)


@helper
def _describe(
    p: Array, p_mask: Array, q: Array, q_mask: Array, b: int, d: int, strategies: Array,
    columns: Array, notes: Array, features: Array,
) -> None:  # fmt: skip
    p_tokens, q_tokens = p_mask.nonzero()[0], q_mask.nonzero()[0]
    if len(q_tokens) == 0:
        return
    u, v = _take(p, b, p_tokens, d), _take(q, b, q_tokens, d)
    a = similarities(u, v, p.shape[3])
    for s, strategy in enumerate(strategies):
        if strategy == MAX_POOLING:
            match_best(u, v, columns[s, d], notes[s])
        else:
            partners = product(partner_shares(strategy, a, len(v), d == 1), v)
            match_rows(u, partners, columns[s, d], notes[s])
        _put(features, b, p_tokens, s * p.shape[2] + d, notes[s, COSINES])


@kernel
def _backward(
    p: Array, p_mask: Array, q: Array, q_mask: Array, strategies: Array, rows: Array,
    notes: Array, d_features: Array, d_p: Array, d_q: Array, d_rows: Array,
) -> None:  # fmt: skip
    for hand in prange(len(d_rows)):
        for task in range(np.intp(hand), len(notes), len(d_rows)):
            d, b = divmod(task, len(p))
            _undescribe(
                p, p_mask[b], q, q_mask[b], b, d, strategies, rows, notes[task], d_features,
                d_p, d_q, d_rows[hand],
            )  # fmt: skip


@helper
def _undescribe(
    p: Array, p_mask: Array, q: Array, q_mask: Array, b: int, d: int, strategies: Array,
    rows: Array, notes: Array, d_features: Array, d_p: Array, d_q: Array, d_rows: Array,
) -> None:  # fmt: skip
    p_tokens, q_tokens = p_mask.nonzero()[0], q_mask.nonzero()[0]
    if len(q_tokens) == 0:
        return
    u, v = _take(p, b, p_tokens, d), _take(q, b, q_tokens, d)
    a = similarities(u, v, p.shape[3])
    d_u, d_v = np.zeros(u.shape, np.float32), np.zeros(v.shape, np.float32)
    for s, strategy in enumerate(strategies):
        d_cosines = _take(d_features, b, p_tokens, s * p.shape[2] + d)
        if strategy == MAX_POOLING:
            unmatch_best(u, v, p.shape[3], rows[s, d], notes[s], d_cosines, d_u, d_v, d_rows[s, d])
            continue
        shares = partner_shares(strategy, a, len(v), d == 1)
        partners = product(shares, v)
        d_partners = unmatch_rows(u, partners, rows[s, d], notes[s], d_cosines, d_u, d_rows[s, d])
        multiply_into(shares.T, d_partners, d_v, len(v), True)
        if strategy == ATTENTIVE:
            add_attention_gradients(u, v, p.shape[3], a, d_partners, d_u, d_v)
    _put(d_p, b, p_tokens, d, d_u)
    _put(d_q, b, q_tokens, d, d_v)
