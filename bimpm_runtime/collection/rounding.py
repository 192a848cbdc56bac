"""A text's states as bytes, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bimpm_runtime.network import States

# Whole numbers, because NumPy widens them six times as fast as it does half-precision floats.
_STORED = np.dtype("<i2")


class Rounding:
    """A record has one row for the text as a whole, and then one for each token."""

    def __init__(self, example: States) -> None:
        self._example, flat = example, example.flattened()
        self._of_text, self._of_token = _row_type(flat.by_text), _row_type(flat.by_token)

    def records_of(self, states: States) -> list[bytes]:
        by_text, by_token, lengths = states.flattened()
        texts = _rounded(by_text, self._of_text, len(lengths))
        tokens = np.split(_rounded(by_token, self._of_token, lengths.sum()), lengths.cumsum()[:-1])
        return [text.tobytes() + rows.tobytes() for text, rows in zip(texts, tokens, strict=True)]

    def states_of(self, records: Sequence[memoryview]) -> States:
        start = self._of_text.itemsize
        lengths = np.array([(len(x) - start) // self._of_token.itemsize for x in records], np.intp)
        by_text = _widened(b"".join([x[:start] for x in records]), self._of_text)
        by_token = _widened(b"".join([x[start:] for x in records]), self._of_token)
        return self._example.refilled(by_text, by_token, lengths)


def _row_type(layers: Sequence[np.ndarray]) -> np.dtype:
    return np.dtype(
        [("", [("step", "<f4", (1,)), ("steps", _STORED, x.shape[1:])]) for x in layers]
    )


def _rounded(layers: Sequence[np.ndarray], row_type: np.dtype, count: int) -> np.ndarray:
    rows = np.empty(count, row_type)
    for name, layer in zip(row_type.names or (), layers, strict=True):
        step = abs(layer).max(1, keepdims=True).clip(min=1e-20) / np.iinfo(_STORED).max
        rows[name]["step"], rows[name]["steps"] = step, np.rint(layer / step)
    return rows


def _widened(content: bytes, row_type: np.dtype) -> Any:
    for name in row_type.names or ():
        rows = np.frombuffer(content, row_type)[name]
        layer = rows["steps"].astype(np.float32, order="C")
        layer *= rows["step"]
        yield layer
