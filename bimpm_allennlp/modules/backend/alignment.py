"""Soft alignment in a kernel, which skips padding."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.backend.sides import as_sides, gradients_of_sides
from bimpm_allennlp.modules.backend.threads import run_in_parts
from bimpm_runtime.kernels.alignment import Alignment, align, align_backward
from bimpm_runtime.kernels.matmul import padded


def align_in_kernel(strategy: Any, sides: tuple[Tensor, ...]) -> Tensor:
    weights = strategy.log_sharpness.exp(), *strategy.dense_layers()
    return _SoftAlignment.apply(*(x.float() for x in weights), *sides)


class _SoftAlignment(torch.autograd.Function):
    """`weights` is (directions, 3, hidden, size). `sides` is P, its mask, Q, its mask."""

    @staticmethod
    def forward(ctx: Any, sharpness: Tensor, weights: Tensor, bias: Tensor, *sides: Tensor) -> Any:
        columns = padded(weights.detach().transpose(2, 3).numpy())
        layer = Alignment(sharpness.item(), columns, bias.detach().numpy())
        features = sides[0].new_zeros(*sides[1].shape, bias.numel())
        arguments = as_sides(sides, len(bias)), layer, features.flatten(0, 1), 0
        run_in_parts(align, torch.get_num_threads(), *arguments)
        ctx.layer = layer
        ctx.save_for_backward(weights, features > 0, *sides)
        return features

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_features: Tensor) -> tuple:
        weights, is_active, *sides = ctx.saved_tensors
        (directions, _, hidden, size), threads = weights.shape, torch.get_num_threads()
        layer = ctx.layer._replace(weights=padded(weights.detach().numpy()))
        d_totals = (d_features * is_active).contiguous().view(-1, directions, hidden)
        d_sharpness = weights.new_zeros(threads)
        d_weights = weights.new_zeros(threads, *layer.weights.shape)
        d_sides, d_rows = gradients_of_sides(sides, ctx.needs_input_grad[3:])
        arguments = as_sides(sides, directions), layer, d_totals, (d_sharpness, d_weights, *d_rows)
        run_in_parts(align_backward, threads, *arguments)
        return d_sharpness.sum(), d_weights.sum(0)[..., :size], d_totals.sum(0), *d_sides
