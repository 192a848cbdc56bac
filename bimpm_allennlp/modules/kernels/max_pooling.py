"""Max-pooling matching that keeps only each winner's index, in place of M x N x l cosines."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.kernels.launch import helper, kernel, shares_of_work
from bimpm_allennlp.modules.kernels.matmul import add_product, as_panels, product_buffer
from bimpm_allennlp.modules.kernels.weighted_dot import (
    add_dot_gradients,
    clear,
    padded_width,
    store_inverse_norms,
)

Array = np.ndarray
_BLOCK = 32  # tokens of v at a time, so that their products stay in the first-level cache
_NO_WINNER = -1


class BestCosines(torch.autograd.Function):
    """The maximum over real j of f(uᵢ, vⱼ)ₖ; 0 where i is padding or there is no real j."""

    @staticmethod
    def forward(
        ctx: Any, u: Tensor, v: Tensor, weights: Tensor, u_mask: Tensor, v_mask: Tensor
    ) -> Tensor:
        u, v, weights, u_mask, v_mask = (x.contiguous() for x in (u, v, weights, u_mask, v_mask))
        u_scale, v_scale = (x.new_empty(*x.shape[:3], padded_width(weights)) for x in (u, v))
        best = u.new_zeros(*u.shape[:3], weights.shape[1])
        winners = torch.full(best.shape, _NO_WINNER, dtype=torch.int32)
        shares = shares_of_work(len(u))
        _forward(u, v, u_scale, v_scale, best, winners, weights, u_mask, v_mask, shares)
        ctx.save_for_backward(u, v, u_scale, v_scale, best, winners, weights)
        return best

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_best: Tensor) -> tuple:
        saved = u, v, u_scale, *_, weights = ctx.saved_tensors
        d_u, d_v = torch.empty_like(u), torch.empty_like(v)
        # The gradient of W² has two parts, one through the dots and one through the norms.
        d_rows = u.new_zeros(shares_of_work(len(u)), *weights.shape)
        d_columns = u.new_zeros(*d_rows.shape[:2], u.shape[3], u_scale.shape[3])
        _backward(*saved, d_best.contiguous(), d_u, d_v, d_rows, d_columns)
        d_weights = (d_rows + d_columns.transpose(2, 3)[:, :, : weights.shape[1]]).sum(0)
        return d_u, d_v, d_weights, None, None


@kernel
def _forward(
    u: Array, v: Array, u_scale: Array, v_scale: Array, best: Array, winners: Array,
    weights: Array, u_mask: Array, v_mask: Array, shares: int,
) -> None:  # fmt: skip
    for task in prange(len(u) * shares):
        d, share = divmod(np.intp(task), shares)
        columns = as_panels(weights[d], True)
        for b in range(share, u.shape[1], shares):
            _find_winners(
                u[d, b], v[d, b], u_scale[d, b], v_scale[d, b], best[d, b], winners[d, b],
                columns, u_mask[b], v_mask[b],
            )  # fmt: skip


@helper
def _find_winners(
    u: Array, v: Array, u_scale: Array, v_scale: Array, best: Array, winners: Array,
    columns: Array, u_mask: Array, v_mask: Array,
) -> None:  # fmt: skip
    store_inverse_norms(u, columns, u_scale)
    store_inverse_norms(v, columns, v_scale)
    size, width = u.shape[1], v_scale.shape[1]
    real, length = np.empty(len(v), np.uint32), 0
    for n in range(len(v)):
        real[length] = n
        length += v_mask[n]
    products = np.empty((_BLOCK, size), np.float32)
    dots = product_buffer(_BLOCK, columns)
    top, top_token = np.empty(width, np.float32), np.empty(width, np.uint32)
    for i in range(len(u) if length else 0):
        if not u_mask[i]:
            continue
        for k in range(width):
            top[k], top_token[k] = -np.inf, real[0]
        for start in range(0, length, _BLOCK):
            count = min(_BLOCK, length - start)
            for r in range(count):
                j = real[start + r]
                for h in range(size):
                    products[r, h] = u[i, h] * v[j, h]
            add_product(products, columns, dots, count)
            for r in range(count):
                j = real[start + r]
                for k in range(width):
                    value = dots[r, k] * v_scale[j, k]
                    dots[r, k] = 0
                    # Tokens come in rising order, so this picks j without a branch.
                    top_token[k] = max(top_token[k], np.uint32(j * np.uint32(value > top[k])))
                    top[k] = max(top[k], value)
        for k in range(best.shape[1]):
            best[i, k], winners[i, k] = top[k] * u_scale[i, k], top_token[k]


@kernel
def _backward(
    u: Array, v: Array, u_scale: Array, v_scale: Array, best: Array, winners: Array,
    weights: Array, d_best: Array, d_u: Array, d_v: Array, d_rows: Array, d_columns: Array,
) -> None:  # fmt: skip
    shares = len(d_rows)
    for task in prange(len(u) * shares):
        d, share = divmod(np.intp(task), shares)
        rows = as_panels(weights[d], False)
        for b in range(share, u.shape[1], shares):
            _credit_winners(
                u[d, b], v[d, b], u_scale[d, b], v_scale[d, b], best[d, b], winners[d, b],
                weights[d], rows, d_best[d, b], d_u[d, b], d_v[d, b],
                d_rows[share, d], d_columns[share, d],
            )  # fmt: skip


@helper
def _credit_winners(
    u: Array, v: Array, u_scale: Array, v_scale: Array, best: Array, winners: Array,
    weights: Array, rows: Array, d_best: Array, d_u: Array, d_v: Array,
    d_rows: Array, d_columns: Array,
) -> None:  # fmt: skip
    clear(d_u)
    clear(d_v)
    d_u_squared = np.zeros(u_scale.shape, np.float32)
    d_v_squared = np.zeros(v_scale.shape, np.float32)
    for i in range(len(u)):
        for k in range(len(weights)):
            j = winners[i, k]
            if j == _NO_WINNER:
                break
            shrink = np.float32(-0.5) * d_best[i, k] * best[i, k]
            d_u_squared[i, k] = shrink * u_scale[i, k] * u_scale[i, k]
            d_v_squared[j, k] += shrink * v_scale[j, k] * v_scale[j, k]
            d_dot = d_best[i, k] * u_scale[i, k] * v_scale[j, k]
            for h in range(u.shape[1]):
                weighted = d_dot * weights[k, h]
                d_u[i, h] += weighted * v[j, h]
                d_v[j, h] += weighted * u[i, h]
                d_rows[k, h] += d_dot * u[i, h] * v[j, h]
    add_dot_gradients(d_u_squared, u, u, rows, d_u, d_u, d_columns)
    add_dot_gradients(d_v_squared, v, v, rows, d_v, d_v, d_columns)
