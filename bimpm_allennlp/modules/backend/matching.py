"""Runs the paper's four strategies in one kernel, and any other by its own `forward`."""

from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules import strategies
from bimpm_allennlp.modules.backend.choice import Forward
from bimpm_allennlp.modules.backend.threads import run_in_parts
from bimpm_runtime.kernels import attention
from bimpm_runtime.kernels.cosines import SAVED
from bimpm_runtime.kernels.matching import Sides, Strategies, describe, describe_backward
from bimpm_runtime.kernels.matmul import padded
from bimpm_runtime.kernels.sentences import under_mask

_CODES: dict[Any, int] = {
    strategies.FullMatching.forward: attention.FULL,
    strategies.MaxPoolingMatching.forward: attention.MAX_POOLING,
    strategies.AttentiveMatching.forward: attention.ATTENTIVE,
    strategies.MaxAttentiveMatching.forward: attention.MAX_ATTENTIVE,
}


def fused_matching(definition: Forward, layer: Any, *sides: Tensor) -> Tensor:
    blocks = []
    for has_kernel, neighbours in groupby(layer, _has_kernel):
        run = list(neighbours)
        blocks.append(_in_kernel(run, sides) if has_kernel else definition(layer, *sides, run))
    return torch.cat(blocks, dim=2) if len(blocks) > 1 else blocks[0]


def _has_kernel(strategy: nn.Module) -> bool:
    """Not if its `forward` has been replaced, or a hook expects to see it run."""
    hooks = strategy._forward_hooks | strategy._forward_pre_hooks | strategy._backward_hooks
    # AllenNLP's trainer hooks every module for one batch, only to look for misplaced biases.
    is_watched = any(
        not getattr(x, "__module__", "").startswith("allennlp.") for x in hooks.values()
    )
    return getattr(strategy.forward, "__func__", None) in _CODES and not is_watched


def _in_kernel(run: list[Any], sides: tuple[Tensor, ...]) -> Tensor:
    weights = torch.stack([strategy.cosine.squared_weights() for strategy in run]).float()
    codes = np.array([_CODES[type(strategy).forward] for strategy in run])
    learns = torch.is_grad_enabled() and any(x.requires_grad for x in (*sides, weights))
    return _FusedMatching.apply(codes, learns, weights, *sides)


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
        run_in_parts(describe, threads, _as_sides(sides, directions), run, outputs, learns)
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
        d_p, d_q = weights.new_zeros(sides[0].shape), weights.new_zeros(sides[2].shape)
        d_weights = weights.new_zeros(threads, *run.weights.shape)
        d_features = d_features.contiguous().flatten(0, 1).unflatten(1, (-1, perspectives))
        gradients = d_p.flatten(0, 1), d_q.flatten(0, 1), d_weights
        arguments = _as_sides(sides, directions), run, (d_features, saved), gradients
        run_in_parts(describe_backward, threads, *arguments)
        return None, None, d_weights.sum(0)[..., :size], d_p, None, d_q, None


def _as_sides(sides: Any, directions: int) -> Sides:
    p, p_mask, q, q_mask = (np.ascontiguousarray(x.detach().numpy()) for x in sides)
    p, q = (x.reshape(-1, directions, x.shape[2] // directions) for x in (p, q))
    return Sides(p, described := under_mask(p_mask), q, under_mask(q_mask), described.places)
