"""The LSTMs' products over all tokens at once, by whichever means is fastest here."""

from functools import cache
from typing import Optional

import torch
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from torch import Tensor

from bimpm_allennlp.modules.backend.threads import run_in_parts
from bimpm_runtime.kernels.lanes import LANES
from bimpm_runtime.kernels.matmul import in_any_layout, multiply

# torch multiplies with MKL, which leaves AVX-512 unused on AMD's processors and gets half the rate.
# oneDNN is no way round that: it compiles for each new shape, which loses what it gains.
_OURS_IS_FASTER = LANES == 16 and get_host_cpu_name().startswith("znver")
_FEWEST_ROWS = 48  # Fewer do not repay copying the right matrix.
_ROUND_COUNT = 64


@cache
def processor_has_bfloat16() -> bool:
    features = get_host_cpu_features()
    return any(features.get(name) for name in ("avx512bf16", "amx-bf16", "bf16"))


def product_type() -> torch.dtype:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32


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
    views = (in_any_layout(x.detach().numpy()) for x in (left, right))
    run_in_parts(multiply, torch.get_num_threads(), *views, out)
    return out
