"""Decides when kernels run, and calls them with torch's tensors and thread count."""

import functools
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

compiled: Any = numba.njit(**_OPTIONS)
# Only other compiled code calls these, and a wrapper for Python would lengthen compilation.
_HELPER_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, **_OPTIONS}
helper: Any = numba.njit(**_HELPER_OPTIONS)
inlined: Any = numba.njit(forceinline=True, **_HELPER_OPTIONS)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compiles a parallel function of arrays into one that takes contiguous tensors."""
    options: dict[str, Any] = {"parallel": dict(_ONLY_PRANGE), "nogil": True, **_OPTIONS}
    parallel = numba.njit(**options)(function)

    @functools.wraps(function)
    def launch(*arguments: Any) -> None:
        threads = torch.get_num_threads()
        with _one_at_a_time:
            if getattr(_this_thread, "threads", None) != threads:
                numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
                torch.set_num_threads(threads)  # Starting Numba's pool resets OpenMP's count.
                _this_thread.threads, _pool.owner = threads, os.getpid()
            parallel(*(x.detach().numpy() if isinstance(x, torch.Tensor) else x for x in arguments))

    return launch


def will_learn(*tensors: torch.Tensor) -> bool:
    """Whether a kernel must keep what its gradient needs."""
    return torch.is_grad_enabled() and any(x.requires_grad for x in tensors)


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
