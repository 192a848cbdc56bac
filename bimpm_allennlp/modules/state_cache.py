from contextlib import suppress
from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np
import torch
from torch import Tensor

from bimpm_runtime.errors import InputError


class StateCache:
    """Each text's states, in half precision: in memory up to a limit, and beyond it on disk."""

    def __init__(self, megabytes_in_memory: int) -> None:
        self._file = SpooledTemporaryFile(max(megabytes_in_memory * 2**20, 1))  # noqa: SIM115
        self._places: dict[bytes, tuple[int, tuple[int, ...]]] = {}

    def __contains__(self, key: bytes) -> bool:
        return key in self._places

    def __getitem__(self, key: bytes) -> Tensor:
        start, shape = self._places[key]
        self._file.seek(start)
        content = bytearray(self._file.read(2 * int(np.prod(shape))))
        return torch.from_numpy(np.frombuffer(content, np.float16).reshape(shape))

    def __setitem__(self, key: bytes, states: Tensor) -> None:
        self._places[key] = self._file.seek(0, 2), tuple(states.shape)
        try:
            self._file.write(states.half().cpu().numpy().tobytes())
            self._file.flush()
        except OSError as error:
            advice = "Set TMPDIR to a folder with more room, or train fast.jsonnet"
            problem = f"cannot hold the texts' states ({error.strerror}). {advice}"
            raise InputError(problem, gettempdir()) from None

    def close(self) -> None:
        with suppress(OSError):  # A full disk has been reported, and would fail this too.
            self._file.close()
