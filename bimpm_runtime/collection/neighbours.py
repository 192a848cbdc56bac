"""The first stage: USearch's graph of the texts' vectors, in half precision."""

import threading
from pathlib import Path
from typing import Any, Optional

import numpy as np

_SEARCHED_EXACTLY = 5_000  # The graph misses a few, and so few vectors are soon compared.
_BREADTH_IN_ADDING, _BREADTH_IN_SEARCHING = 96, 96


class Neighbours:
    def __init__(self, width: int, path: Optional[Path] = None) -> None:
        self._width, self._lock = width, threading.Lock()  # USearch takes one caller at a time.
        self._graph, self._mapped = self._new_graph(), None
        if path is not None:
            self._mapped = np.memmap(path, np.uint8, "r").data
            self._graph.view(self._mapped)

    def add(self, rows: np.ndarray, vectors: np.ndarray) -> None:
        with self._lock:
            if self._mapped is not None:  # A view cannot grow.
                (graph := self._new_graph()).load(self._mapped)
                self._graph, self._mapped = graph, None
            # On one thread, so that the same texts always make the same graph.
            self._graph.add(rows, vectors, threads=1)

    def remove(self, rows: np.ndarray) -> None:
        with self._lock:
            if self._mapped is None:
                self._graph.remove(rows, threads=1)

    def held_among(self, rows: np.ndarray) -> np.ndarray:
        with self._lock:
            return rows[self._graph.contains(rows)] if len(rows) else rows

    def vectors_of(self, rows: np.ndarray) -> np.ndarray:
        with self._lock:
            return np.array(self._graph.get(rows, np.float32))

    def nearest(self, vectors: np.ndarray, count: int, threads: int = 1) -> list[np.ndarray]:
        """For each vector, the rows of up to `count` texts, nearest first."""
        with self._lock:
            if not (count := min(count, size := len(self._graph))):
                return [np.empty(0, np.int64)] * len(vectors)
            exact = size <= _SEARCHED_EXACTLY
            found = self._graph.search(vectors, count, exact=exact, threads=threads)
        return [x.keys.astype(np.int64) for x in ([found] if len(vectors) == 1 else found)]

    def save(self, path: Path) -> None:
        with self._lock:
            self._graph.save(path)

    def _new_graph(self) -> Any:
        import usearch.index  # Only now, because scoring pairs needs none of it.

        return usearch.index.Index(
            ndim=self._width,
            metric="ip",  # The vectors have unit length.
            dtype="f16",
            expansion_add=_BREADTH_IN_ADDING,
            expansion_search=_BREADTH_IN_SEARCHING,
        )
