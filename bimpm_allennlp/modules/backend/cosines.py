"""Neighbouring strategies of the paper in one kernel."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules import strategies
from bimpm_allennlp.modules.backend.threads import run_in_parts
from bimpm_allennlp.modules.backend.ways import Ways, partial_sums, total_of
from bimpm_runtime.kernels import attention
from bimpm_runtime.kernels.cosines import SAVED
from bimpm_runtime.kernels.matching import Strategies, describe_backward, describe_ways
from bimpm_runtime.kernels.matmul import padded

CODES: dict[Any, int] = {
    strategies.FullMatching.forward: attention.FULL,
    strategies.MaxPoolingMatching.forward: attention.MAX_POOLING,
    strategies.AttentiveMatching.forward: attention.ATTENTIVE,
    strategies.MaxAttentiveMatching.forward: attention.MAX_ATTENTIVE,
}


def cosine_features(runs: Sequence[Any], ways: Ways, p: Tensor, q: Tensor) -> Iterator[tuple]:
    """`runs` has a list of strategies for each way, or one that they share. All give one block."""
    cosines = [strategy.cosine for run in runs for strategy in run]
    weights = cosines[0].squared(torch.stack([x.weights for x in cosines])).float()
    codes = np.array([[CODES[type(strategy).forward] for strategy in run] for run in runs])
    learns = torch.is_grad_enabled() and any(x.requires_grad for x in (p, q, weights))
    yield _Cosines.apply(ways, p, q, weights.unflatten(0, codes.shape), codes, learns)


class _Cosines(torch.autograd.Function):
    """`weights` is W² as (owners, strategies, directions, l, size)."""

    @staticmethod
    def forward(
        ctx: Any, ways: Ways, p: Tensor, q: Tensor, weights: Tensor, codes: np.ndarray, learns: bool
    ) -> Any:
        _, count, directions, perspectives, _ = weights.shape
        columns = padded(weights.detach().numpy().swapaxes(3, 4))
        runs = [Strategies(*x, perspectives, 0) for x in zip(codes, columns, strict=True)]
        threads, longest = torch.get_num_threads(), max(p.shape[1], q.shape[1])
        room = directions * len(p) if learns else threads
        saved = p.new_empty(ways.count, room, count, len(SAVED), longest, columns.shape[4])
        rows, features = ways.new_features(p, count * directions * perspectives)
        run_in_parts(describe_ways, threads, ways.for_kernels(p, q), runs, rows, saved, learns)
        ctx.ways, ctx.runs = ways, runs
        ctx.save_for_backward(p, q, weights, saved)
        return features

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *d_features: Tensor) -> tuple:
        p, q, weights, saved = ctx.saved_tensors
        owners, count, directions, perspectives, size = weights.shape
        rows, threads = padded(weights.detach().numpy()), torch.get_num_threads()
        d_texts, d_rows = ctx.ways.new_gradients(p, q, any(ctx.needs_input_grad[1:3]))
        d_weights = partial_sums(rows, threads)
        for way, sides in enumerate(ctx.ways.for_kernels(p, q)):
            owner = way % owners
            run = ctx.runs[owner]._replace(weights=rows[owner])
            d_cosines = d_features[way].contiguous().view(-1, count * directions, perspectives)
            gradients = *d_rows[way], d_weights[owner]
            run_in_parts(describe_backward, threads, sides, run, (d_cosines, saved[way]), gradients)
        return None, *d_texts, total_of(d_weights, size), None, None
