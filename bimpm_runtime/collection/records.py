import os
from array import array
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Optional

import numpy as np


class Records:
    """
    A growing list of byte strings, mapped from files, so that it may be larger than memory.
    Those that are not yet saved wait in a temporary file.
    """

    def __init__(self, path: Optional[Path] = None, ends: Iterable[int] = ()) -> None:
        self._bounds = array("q", [0, *ends])
        self._file: Optional[IO[bytes]] = None
        self._parts = _mapped(path, self._bounds[-1]), memoryview(b"")  # saved, and waiting

    def __getitem__(self, number: int) -> memoryview:
        (saved, waiting), start, end = self._parts, self._bounds[number], self._bounds[number + 1]
        return (
            saved[start:end]
            if start < len(saved)
            else waiting[start - len(saved) : end - len(saved)]
        )

    def size_of(self, number: int) -> int:
        return self._bounds[number + 1] - self._bounds[number]

    @property
    def ends(self) -> np.ndarray:
        return np.array(self._bounds[1:])

    def extend(self, records: Iterable[Any]) -> None:
        saved, file = self._parts[0], self._file or TemporaryFile()  # noqa: SIM115
        self._file = file
        file.seek(self._bounds[-1] - len(saved))
        for record in records:
            self._bounds.append(self._bounds[-1] + file.write(record))
        file.flush()
        if (size := self._bounds[-1] - len(saved)) > len(self._parts[1]):
            self._parts = saved, _mapped(file, size)

    def keep_first(self, count: int) -> None:
        del self._bounds[count + 1 :]

    def write(self, path: Path, appends: bool) -> None:
        """It `appends` only to the file that it was opened from, and leaves that part alone."""
        saved, waiting = self._parts
        with open(path, "r+b" if appends else "wb") as file:
            if appends:
                file.seek(len(saved))  # over whatever a killed writer left
            else:
                file.write(saved)
            file.write(waiting[: self._bounds[-1] - len(saved)])
            file.flush()
            os.fsync(file.fileno())


def _mapped(file: Any, size: int) -> memoryview:
    return np.memmap(file, np.uint8, "r", shape=size).data if size else memoryview(b"")
