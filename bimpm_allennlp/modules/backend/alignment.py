"""Soft alignment in a kernel, which skips padding."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.backend.threads import run_in_parts
from bimpm_allennlp.modules.backend.ways import Ways, partial_sums, total_of
from bimpm_runtime.kernels.alignment import Alignment, align, align_backward
from bimpm_runtime.kernels.matmul import padded


def alignment_features(runs: Sequence[Any], ways: Ways, p: Tensor, q: Tensor) -> Iterator[tuple]:
    """`runs` has a list of strategies for each way, or one that they share. Each gives a block."""
    for owners in zip(*runs, strict=True):
        by_owner = ((x.log_sharpness.exp(), *x.dense_layers()) for x in owners)
        weights = (torch.stack(x).float() for x in zip(*by_owner, strict=True))
        yield _SoftAlignment.apply(ways, p, q, *weights)


class _SoftAlignment(torch.autograd.Function):
    """`weights` is (owners, directions, 3, hidden, size)."""

    @staticmethod
    def forward(
        ctx: Any, ways: Ways, p: Tensor, q: Tensor, sharpness: Tensor, weights: Tensor, bias: Tensor
    ) -> Any:
        columns = padded(weights.detach().transpose(3, 4).numpy())
        layers = list(map(Alignment, sharpness.tolist(), columns, bias.detach().numpy()))
        rows, features = ways.new_features(p, bias[0].numel())
        for way, sides in enumerate(ways.for_kernels(p, q)):
            run_in_parts(align, torch.get_num_threads(), sides, layers[way % len(layers)], rows, 0)
        ctx.ways, ctx.layers = ways, layers
        ctx.save_for_backward(p, q, weights, *(x > 0 for x in features))
        return features

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *d_features: Tensor) -> tuple:
        p, q, weights, *are_active = ctx.saved_tensors
        (owners, directions, _, hidden, size), threads = weights.shape, torch.get_num_threads()
        rows = padded(weights.detach().numpy())
        d_texts, d_rows = ctx.ways.new_gradients(p, q, any(ctx.needs_input_grad[1:3]))
        d_sharpness, d_bias = p.new_zeros(owners, threads), p.new_zeros(owners, directions, hidden)
        d_weights = partial_sums(rows, threads)
        for way, sides in enumerate(ctx.ways.for_kernels(p, q)):
            owner = way % owners
            d_totals = (d_features[way] * are_active[way]).contiguous().view(-1, directions, hidden)
            d_bias[owner] += d_totals.sum(0)
            layer = ctx.layers[owner]._replace(weights=rows[owner])
            gradients = d_sharpness[owner], d_weights[owner], *d_rows[way]
            run_in_parts(align_backward, threads, sides, layer, d_totals, gradients)
        return None, *d_texts, d_sharpness.sum(1), total_of(d_weights, size), d_bias
