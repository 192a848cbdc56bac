from collections.abc import Sequence
from typing import Any, NamedTuple, Optional

import numpy as np

from bimpm_runtime.kernels.sentences import Sentences, chosen_from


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


class Several(NamedTuple):
    """What each member of an ensemble knows of the same texts."""

    members: list[Any]

    def select(self, rows: Sequence[int]) -> "Several":
        return Several([member.select(rows) for member in self.members])
