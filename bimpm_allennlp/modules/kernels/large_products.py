"""The LSTMs' products over all tokens at once, by whichever means is fastest here."""

from typing import Optional

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_name
from numba import prange
from numpy.lib.stride_tricks import as_strided
from torch import Tensor

from bimpm_allennlp.modules.kernels.lanes import LANES, load, store_part
from bimpm_allennlp.modules.kernels.launch import kernel
from bimpm_allennlp.modules.kernels.matmul import STRIP, multiply_into, transposed

Array = np.ndarray
# torch multiplies with MKL, which leaves AVX-512 unused on AMD's processors and gets half the rate.
_OURS_IS_FASTER = LANES == 16 and get_host_cpu_name().startswith("znver")
_FEWEST_ROWS = 48  # Fewer do not repay copying the right matrix.
_ROWS_AT_A_TIME = 256
_ROUND_COUNT = 64
_ONE = torch.ones(1, 1, dtype=torch.float32)


def product_type() -> torch.dtype:
    """Asks autocast by example, because torch's functions for this differ between versions."""
    return (_ONE @ _ONE).dtype


def as_operand(tokens: Tensor, dtype: torch.dtype) -> Tensor:
    """
    A matrix with a row for each token, in the type of the products. oneDNN compiles a bfloat16
    product for each new shape, so there zero rows round the count up.
    """
    if dtype == torch.float32:
        return tokens
    return torch.nn.functional.pad(tokens.to(dtype), (0, 0, 0, -len(tokens) % _ROUND_COUNT))


def large_product(left: Tensor, right: Tensor, out: Optional[Tensor] = None) -> Tensor:
    """Multiplies in the type of `left`, and gives float32. `out` may leave out added rows."""
    out = torch.empty(len(left), right.shape[1], dtype=torch.float32) if out is None else out
    if left.dtype != torch.float32:
        return out.copy_((left @ right.to(left.dtype))[: len(out)])
    if _OURS_IS_FASTER and len(left) >= _FEWEST_ROWS:
        return multiply_in_strips(left, right, out)
    return torch.mm(left, right, out=out)


def multiply_in_strips(left: Tensor, right: Tensor, out: Tensor) -> Tensor:
    if left.shape[1] != len(right) or out.shape != (len(left), right.shape[1]):
        raise ValueError(f"cannot multiply {left.shape} by {right.shape} into {out.shape}")
    # Numba would compile again for each memory layout, unless it sees only a corner and strides.
    arrays = left.detach().numpy(), right.detach().numpy()
    _multiply(*((x[:1, :1], x.shape, x.strides) for x in arrays), out)
    return out


@kernel
def _multiply(left_view: tuple, right_view: tuple, out: Array) -> None:
    left, right = as_strided(*left_view), as_strided(*right_view)
    for task in prange(-(-right.shape[1] // STRIP)):
        x = np.intp(task) * STRIP
        strip = transposed(right[:, x : x + STRIP].T, len(right))
        sums = np.empty((_ROWS_AT_A_TIME, STRIP), np.float32)
        for first in range(0, len(left), _ROWS_AT_A_TIME):
            rows = min(_ROWS_AT_A_TIME, len(left) - first)
            multiply_into(left[first:], strip, sums, rows, False)
            for r in range(rows):
                for h in range(0, min(STRIP, out.shape[1] - x), LANES):
                    store_part(out, (first + r, x + h), load(sums, (r, h)))
