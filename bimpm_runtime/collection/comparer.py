"""The model's side of an index."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Optional

import numpy as np
from more_itertools import constrained_batches

from bimpm_runtime.collection.contents import Contents
from bimpm_runtime.collection.folder import Maker
from bimpm_runtime.collection.rounding import Rounding
from bimpm_runtime.collection.spelling import spelling_vectors
from bimpm_runtime.network import States
from bimpm_runtime.pairs import split_text

BATCH_SIZE, _CHARACTERS_IN_A_BATCH = 64, 2**15
# A saved index holds a model's answers to these, so they are part of its format.
_KNOWN_BY = ["Why is the sea so salty?", "What makes it salty?", "A 12 volt lamp", "Owls sleep."]
_IN_NO_VOCABULARY = "\N{EGYPTIAN HIEROGLYPH A001}"


class Comparer:
    def __init__(self, model: Any) -> None:
        self.model, self.network, self.decision = model, model.network, model.decision
        self.decision.require_positive()
        self._unknown = set(model.split(_IN_NO_VOCABULARY))
        states, vectors = self.encode(_KNOWN_BY)
        # For any other network, stored states save little time, and take many times the room.
        self._rounding = Rounding(states) if self.network.encodes_with_a_transformer else None
        logits = self.network.compare(states.select([0, 1, 2, 3]), states.select([1, 2, 3, 0]))
        answers = np.hstack([logits, vectors[:, :8]]).ravel().round(5).tolist()
        self.maker = Maker(model.name, vectors.shape[1], self._rounding is not None, answers)

    def can_read(self, text: str) -> bool:
        """To a model, all the texts in a script that it does not know look alike."""
        known = (word for word in self.model.split(text) if word not in self._unknown)
        return any(map(str.isalnum, chain.from_iterable(known)))

    def encode(self, texts: Sequence[str]) -> tuple[States, np.ndarray]:
        """Their states, and their vectors for the first stage."""
        states = self.network.encode(words := list(map(self.model.split, texts)))
        directions = self.network.directions_of(states)
        return states, spelling_vectors(words) if directions is None else directions

    def to_store(self, texts: Sequence[str]) -> tuple[list[bytes], np.ndarray]:
        """A record and a vector for each text."""
        states, vectors = self.encode(texts)
        return self._rounding.records_of(states) if self._rounding else [b""] * len(texts), vectors

    def recall(self, contents: Contents, rows: Sequence[int]) -> States:
        if self._rounding:
            return self._rounding.states_of([contents.states[row] for row in rows])
        # A text may be too long only now, if the index was made with `truncate`.
        texts, name = map(contents.text_at, rows), "a text in the index"
        words = [split_text(text, self.model.split, name, None, None) for text in texts]
        return self.network.encode(words)

    def judge(self, p: States, q: States, cut: Optional[float]) -> tuple[np.ndarray, np.ndarray]:
        logits, cosines = self.network.compare(p, q), self.network.cosines(p, q)
        return self.decision.in_a_collection(logits, cosines, cut)


def in_batches(
    items: Iterable, characters: Callable[[Any], int], size: int = BATCH_SIZE
) -> Iterator:
    """Long texts come fewer at a time, so that memory does not grow with their length."""
    return constrained_batches(items, _CHARACTERS_IN_A_BATCH, size, characters, strict=False)
