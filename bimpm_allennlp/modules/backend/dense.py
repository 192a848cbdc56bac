"""A layer's dense products, by the fastest means that this processor has."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.backend.choice import Forward
from bimpm_allennlp.modules.backend.large_products import large_product


def with_large_products(definition: Forward, layer: Any, *arguments: Tensor) -> Tensor:
    """For a `forward` whose last parameter is the `linear` that it multiplies with."""
    return definition(layer, *arguments, _linear)


def _linear(inputs: Tensor, weights: Tensor) -> Tensor:
    return _Product.apply(inputs.flatten(0, -2), weights).unflatten(0, inputs.shape[:-1])


class _Product(torch.autograd.Function):
    """`inputs @ weights.T`."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weights)
        return large_product(inputs.detach(), weights.detach().t())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple:
        inputs, weights = ctx.saved_tensors
        d_inputs = large_product(d_out, weights) if ctx.needs_input_grad[0] else None
        return d_inputs, large_product(inputs.t(), d_out).t() if ctx.needs_input_grad[1] else None
