from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Array = Any  # NumPy's or torch's


class Flat(NamedTuple):
    """States with no padding and no nesting, for an index to store."""

    by_text: list[np.ndarray]  # each (texts, features)
    by_token: list[np.ndarray]  # each (all their tokens, features)
    lengths: np.ndarray

    @staticmethod
    def side_by_side(parts: Sequence["Flat"]) -> "Flat":
        by_text = [layer for part in parts for layer in part.by_text]
        return Flat(by_text, [layer for part in parts for layer in part.by_token], parts[0].lengths)


@dataclass
class Encoded:
    """
    What a model knows of some texts before it compares them.

    `mask` is (texts, tokens), and true on real tokens. A layer is (texts, tokens, features), or
    (texts, features) for the text as a whole, or another `Encoded` of the same texts.
    """

    layers: list[Any]
    mask: Array

    def map(self, function: Callable[[Array], Array]) -> "Encoded":
        layers = [x.map(function) if isinstance(x, Encoded) else function(x) for x in self.layers]
        return Encoded(layers, function(self.mask))

    def select(self, rows: Sequence[int]) -> "Encoded":
        """These texts, with no more padding than they need."""
        is_used = _take(self.mask, rows).any(0).tolist()
        length = max((n for n, used in enumerate(is_used, start=1) if used), default=1)

        def chosen(layer: Any) -> Any:
            if isinstance(layer, Encoded):
                return layer.select(rows)
            by_token = layer is self.mask or (layer.ndim > 2 and layer.shape[1] == len(is_used))
            return _take(layer[:, :length] if by_token else layer, rows)

        return Encoded(list(map(chosen, self.layers)), chosen(self.mask))

    def flattened(self) -> Flat:
        own = self.map(lambda x: x if isinstance(x, np.ndarray) else x.cpu().numpy())
        lengths = own.mask.sum(1)

        def flat(layer: Any) -> Flat:
            if isinstance(layer, Encoded):
                return layer.flattened()
            return (
                Flat([], [layer[own.mask]], lengths)
                if layer.ndim > 2
                else Flat([layer], [], lengths)
            )

        return Flat.side_by_side(list(map(flat, own.layers)))

    def refilled(self, by_text: Iterator, by_token: Iterator, lengths: np.ndarray) -> "Encoded":
        """Other texts in the same layout, from the parts of their `Flat`."""
        mask = np.arange(lengths.max(initial=1)) < lengths[:, None]

        def filled(layer: Any) -> Any:
            if isinstance(layer, Encoded):
                return layer.refilled(by_text, by_token, lengths)
            if layer.ndim == 2:
                return next(by_text)
            padded = np.zeros((*mask.shape, layer.shape[2]), np.float32)
            padded[mask] = next(by_token)
            return padded

        return Encoded(list(map(filled, self.layers)), mask)


def _take(array: Array, rows: Sequence[int]) -> Array:
    if isinstance(array, np.ndarray):
        return array[rows]
    return array.index_select(0, array.new_empty(0).long().new_tensor(rows))  # faster than `[]`
