"""Runs the paper's strategies in one kernel, soft alignment in another, and the rest in torch."""

from collections.abc import Callable
from itertools import groupby
from typing import Any, Optional

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules import strategies
from bimpm_allennlp.modules.backend.alignment import align_in_kernel
from bimpm_allennlp.modules.backend.choice import Forward
from bimpm_allennlp.modules.backend.sides import as_sides, gradients_of_sides
from bimpm_allennlp.modules.backend.threads import run_in_parts
from bimpm_runtime.kernels import attention
from bimpm_runtime.kernels.cosines import SAVED
from bimpm_runtime.kernels.matching import Strategies, describe, describe_backward
from bimpm_runtime.kernels.matmul import padded

_CODES: dict[Any, int] = {
    strategies.FullMatching.forward: attention.FULL,
    strategies.MaxPoolingMatching.forward: attention.MAX_POOLING,
    strategies.AttentiveMatching.forward: attention.ATTENTIVE,
    strategies.MaxAttentiveMatching.forward: attention.MAX_ATTENTIVE,
}


def fused_matching(definition: Forward, layer: Any, *sides: Tensor) -> Tensor:
    blocks: list[Tensor] = []
    for kernel, neighbours in groupby(layer, _kernel_for):
        run = list(neighbours)
        blocks += kernel(run, sides) if kernel else [definition(layer, *sides, run)]
    return torch.cat(blocks, dim=2) if len(blocks) > 1 else blocks[0]


def _kernel_for(strategy: Any) -> Optional[Callable]:
    """None if its `forward` has been replaced, or a hook expects to see it run."""
    if any(map(_is_watched, strategy.modules())):
        return None
    forward = getattr(strategy.forward, "__func__", None)
    if forward is strategies.SoftAlignment.forward:
        return _alignments if all(type(x) is strategies.Contrast for x in strategy.layers) else None
    return _cosines if forward in _CODES else None


def _is_watched(module: nn.Module) -> bool:
    hooks = module._forward_hooks | module._forward_pre_hooks | module._backward_hooks
    # AllenNLP's trainer hooks every module for one batch, only to look for misplaced biases.
    return any(not getattr(x, "__module__", "").startswith("allennlp.") for x in hooks.values())


def _alignments(run: list[Any], sides: tuple[Tensor, ...]) -> list[Tensor]:
    return [align_in_kernel(strategy, sides) for strategy in run]


def _cosines(run: list[Any], sides: tuple[Tensor, ...]) -> list[Tensor]:
    weights = torch.stack([strategy.cosine.squared_weights() for strategy in run]).float()
    codes = np.array([_CODES[type(strategy).forward] for strategy in run])
    learns = torch.is_grad_enabled() and any(x.requires_grad for x in (*sides, weights))
    return [_FusedMatching.apply(codes, learns, weights, *sides)]


class _FusedMatching(torch.autograd.Function):
    """`weights` is W² as (strategies, directions, l, size). `sides` is P, its mask, Q, its mask."""

    @staticmethod
    def forward(ctx: Any, codes: np.ndarray, learns: bool, weights: Tensor, *sides: Tensor) -> Any:
        (count, directions, perspectives, _), (p, p_mask, q, _) = weights.shape, sides
        run = Strategies(codes, padded(weights.detach().transpose(2, 3).numpy()), perspectives, 0)
        threads, longest = torch.get_num_threads(), max(p.shape[1], q.shape[1])
        room = directions * len(p) if learns else threads
        saved = p.new_empty(room, count, len(SAVED), longest, run.weights.shape[3])
        features = p.new_zeros(*p_mask.shape, count * directions * perspectives)
        outputs = features.flatten(0, 1), saved
        run_in_parts(describe, threads, as_sides(sides, directions), run, outputs, learns)
        ctx.codes = codes
        ctx.save_for_backward(saved, weights, *sides)
        return features

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_features: Tensor) -> tuple:
        saved, weights, *sides = ctx.saved_tensors
        _, directions, perspectives, size = weights.shape
        run = Strategies(ctx.codes, padded(weights.detach().numpy()), perspectives, 0)
        threads = torch.get_num_threads()
        d_sides, d_rows = gradients_of_sides(sides, ctx.needs_input_grad[3:])
        d_weights = weights.new_zeros(threads, *run.weights.shape)
        d_features = d_features.contiguous().flatten(0, 1).unflatten(1, (-1, perspectives))
        gradients = *d_rows, d_weights
        arguments = as_sides(sides, directions), run, (d_features, saved), gradients
        run_in_parts(describe_backward, threads, *arguments)
        return None, None, d_weights.sum(0)[..., :size], *d_sides
