from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Optional

import numpy as np

from bimpm_runtime.encoded import Flat
from bimpm_runtime.kernels.sentences import Sentences, chosen_from, in_turn


class Packed(NamedTuple):
    """What a model knows of some texts before it compares them, with no padding."""

    layers: list[np.ndarray]  # each (rows, width)
    sentences: Sentences
    directions: Optional[np.ndarray] = None  # a unit vector for each text

    def select(self, rows: Sequence[int]) -> "Packed":
        """These texts. No token's states are copied."""
        numbers = np.asarray(rows, np.intp)
        directions = None if self.directions is None else self.directions[numbers]
        return Packed(self.layers, chosen_from(self.sentences, numbers), directions)

    def flattened(self) -> Flat:
        by_token = [layer[self.sentences.places] for layer in self.layers]
        by_text = [] if self.directions is None else [self.directions]
        return Flat(by_text, by_token, self.sentences.lengths)

    def refilled(self, by_text: Iterator, by_token: Iterator, lengths: np.ndarray) -> "Packed":
        directions = None if self.directions is None else next(by_text)
        return Packed([next(by_token) for _ in self.layers], in_turn(lengths), directions)


class Several(NamedTuple):
    """What each member of an ensemble knows of the same texts."""

    members: list[Any]

    def select(self, rows: Sequence[int]) -> "Several":
        return Several([member.select(rows) for member in self.members])

    @property
    def directions(self) -> Optional[np.ndarray]:
        return getattr(self.members[0], "directions", None)

    def flattened(self) -> Flat:
        return Flat.side_by_side([member.flattened() for member in self.members])

    def refilled(self, by_text: Iterator, by_token: Iterator, lengths: np.ndarray) -> "Several":
        return Several([member.refilled(by_text, by_token, lengths) for member in self.members])
