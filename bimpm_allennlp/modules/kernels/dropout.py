"""Dropout whose mask is a hash of a seed and a position, so that it is never stored."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from bimpm_allennlp.modules.kernels.launch import kernel


class HashedDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, p: float, seed: int) -> Tensor:
        ctx.settings = p, seed
        out = inputs.new_empty(inputs.shape)
        _drop(inputs.contiguous().view(-1), p, seed, out.view(-1))
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple:
        return HashedDropout.apply(d_out, *ctx.settings), None, None


@kernel
def _drop(inputs: np.ndarray, p: float, seed: int, out: np.ndarray) -> None:
    word = np.uint32
    limit, scale = word(p * 2**32), np.float32(1 / (1 - p))
    for n in prange(len(inputs)):
        # Two rounds of multiplying and folding, each keyed by a half of the seed.
        draw = word(word(n) * word(0x9E3779B1) + word(seed))
        draw = word(word(draw ^ (draw >> word(16))) * word(0x85EBCA6B) + word(seed >> 32))
        draw = word(word(draw ^ (draw >> word(13))) * word(0xC2B2AE35))
        out[n] = inputs[n] * (scale if draw >= limit else np.float32(0))
