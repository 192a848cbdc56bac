"""Decides when kernels run, and calls them with torch's tensors and thread count."""

import functools
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import numba
import torch

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "no_cfunc_wrapper": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "cache": True,
}
# Parallelising whole-array expressions too would only lengthen compilation.
_ONLY_PRANGE = dict.fromkeys(
    ["comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"], False
)
_enabled = ContextVar("kernels_enabled", default=True)
# Numba's fallback thread pool aborts the process if two threads enter it.
_one_at_a_time = threading.Lock()
_this_thread = threading.local()
_pool = SimpleNamespace(owner=None)  # the process that started Numba's threads

helper: Any = numba.njit(**_OPTIONS)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compiles a parallel function of arrays into one that takes contiguous tensors."""
    options: dict[str, Any] = {"parallel": dict(_ONLY_PRANGE), "nogil": True, **_OPTIONS}
    compiled = numba.njit(**options)(function)

    @functools.wraps(function)
    def launch(*arguments: Any) -> None:
        threads = torch.get_num_threads()
        with _one_at_a_time:
            if getattr(_this_thread, "threads", None) != threads:
                numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
                torch.set_num_threads(threads)  # Starting Numba's pool resets OpenMP's count.
                _this_thread.threads, _pool.owner = threads, os.getpid()
            compiled(*(x.detach().numpy() if torch.is_tensor(x) else x for x in arguments))

    return launch


def shares_of_work(directions: int) -> int:
    """Into how many tasks to cut each direction, so that every thread has as many as the others."""
    return torch.get_num_threads() // math.gcd(torch.get_num_threads(), directions)


def kernels_suit(tensor: torch.Tensor) -> bool:
    return (
        _enabled.get()
        and _pool.owner in (None, os.getpid())  # OpenMP's threads do not survive a fork.
        and tensor.device.type == "cpu"
        and tensor.dtype == torch.float32
        and not torch.jit.is_tracing()
    )


@contextmanager
def plain_torch() -> Iterator[None]:
    """Switches the kernels off, as second derivatives and `torch.compile` need."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)
