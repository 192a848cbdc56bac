"""How the kernels are compiled, and when a compiled copy on disk may be used."""

import logging
import os
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

logger = logging.getLogger(__name__)

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = blake2b(_SOURCES, digest_size=6).hexdigest()

# A process that is forked while another thread loads a kernel would wait for this lock for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def _compiler(**options: Any) -> Callable[[Callable], Any]:
    def compile_on_first_call(function: Callable) -> Any:
        # Numba files a kernel under this name, and would not notice a change to another file.
        function.__qualname__ += f"_{_VERSION}"
        try:
            return numba.njit(cache=True, **_OPTIONS, **options)(function)
        except RuntimeError:
            _say_that_there_is_no_cache()
            return numba.njit(**_OPTIONS, **options)(function)

    return compile_on_first_call


@cache
def _say_that_there_is_no_cache() -> None:
    logger.warning(
        "No folder is writable, so the CPU kernels compile in each process. "
        "To keep them, set NUMBA_CACHE_DIR."
    )


kernel = _compiler(nogil=True)
# Only other compiled code calls these, and a wrapper for Python would lengthen compilation.
helper = _compiler(no_cpython_wrapper=True)
# One that makes no array need not count references, which takes longer than a short loop.
in_place = _compiler(no_cpython_wrapper=True, _nrt=False)
inlined = _compiler(no_cpython_wrapper=True, forceinline=True)


@inlined
def share_of(count: int, part: int, parts: int) -> range:
    return range(count * part // parts, count * (part + 1) // parts)
