"""Two padded batches, in the form that the matcher's kernels take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bimpm_runtime.kernels.matching import Sides
from bimpm_runtime.kernels.matmul import padded
from bimpm_runtime.kernels.sentences import Sentences, under_mask


class Ways:
    """
    P described against Q and, if `count` is 2, Q against P. `texts` is P, its mask, Q, its mask.

    It keeps no vectors, so that autograd alone decides how long they live.
    """

    def __init__(self, texts: Sequence[Tensor], count: int, directions: int) -> None:
        self.count, self.directions = count, directions
        self._shapes = [mask.shape for mask in texts[1::2]]
        self._sentences: list[Sentences] = [under_mask(mask.numpy()) for mask in texts[1::2]]

    def for_kernels(self, p: Tensor, q: Tensor) -> list[Sides]:
        """Q's rows of the features follow P's."""
        shape = -1, self.directions, p.shape[2] // self.directions
        u, v = (np.ascontiguousarray(x.detach().numpy()).reshape(shape) for x in (p, q))
        of_p, of_q = self._sentences
        both = Sides(u, of_p, v, of_q, of_p.places), Sides(v, of_q, u, of_p, of_q.places + len(u))
        return list(both[: self.count])

    def new_features(self, like: Tensor, width: int) -> tuple[np.ndarray, tuple[Tensor, ...]]:
        """All the rows, and the same as a padded batch for each way."""
        shapes = self._shapes[: self.count]
        rows = like.new_zeros(sum(x.numel() for x in shapes), width).numpy()
        # To autograd, these are not views of one tensor, so either may be changed in place.
        parts = zip(np.split(rows, [shapes[0].numel()]), shapes, strict=False)
        return rows, tuple(torch.from_numpy(part.reshape(*shape, width)) for part, shape in parts)

    def new_gradients(self, p: Tensor, q: Tensor, wanted: bool) -> tuple[list, list]:
        """For autograd, and the same as each way's rows to add to. If unwanted, there are none."""
        gradients: list[Any] = [x.new_zeros(x.shape) if wanted else None for x in (p, q)]
        rows = [x.flatten(0, 1) if wanted else p.new_empty(0, 0) for x in gradients]
        return gradients, [rows, rows[::-1]]


def partial_sums(weights: np.ndarray, threads: int) -> np.ndarray:
    """Zeros for each thread's part of their gradient. NumPy wakes no threads to fill them."""
    return padded(np.broadcast_to(np.float32(0), (len(weights), threads, *weights.shape[1:])))


def total_of(sums: np.ndarray, size: int) -> Tensor:
    return torch.from_numpy(sums.sum(1)[..., :size])
