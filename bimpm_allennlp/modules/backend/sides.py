"""P, its mask, Q and its mask, in the form that the matcher's kernels take."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from bimpm_runtime.kernels.matching import Sides
from bimpm_runtime.kernels.sentences import under_mask


def as_sides(sides: Sequence[Tensor], directions: int) -> Sides:
    p, p_mask, q, q_mask = (np.ascontiguousarray(x.detach().numpy()) for x in sides)
    p, q = (x.reshape(-1, directions, x.shape[2] // directions) for x in (p, q))
    return Sides(p, described := under_mask(p_mask), q, under_mask(q_mask), described.places)


def gradients_of_sides(sides: Sequence[Tensor], are_wanted: Sequence[bool]) -> tuple[list, list]:
    """For autograd, and the same as rows for a kernel to fill. Frozen vectors get no rows."""
    if not any(are_wanted):
        return [None] * 4, [sides[0].new_empty(0, 0)] * 2
    d_p, d_q = (x.new_zeros(x.shape) for x in sides[::2])
    return [d_p, None, d_q, None], [d_p.flatten(0, 1), d_q.flatten(0, 1)]
