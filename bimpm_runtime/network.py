"""From split texts to logits, in batches."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Optional

import numpy as np

from bimpm_runtime.layers.joint import JointTransformer
from bimpm_runtime.layers.transformer import ContextualWords
from bimpm_runtime.pairs import Pair, Words
from bimpm_runtime.text.batching import batches_by_length, batches_in_order
from bimpm_runtime.workers import in_order

# Whatever a network knows of some texts. It has `select(rows)`, and if an index is to store it,
# `flattened()` and `refilled(...)`.
States = Any
_FEWEST_FOR_A_THREAD = 16


class Network:
    """A subclass gives `encode` and `compare`. This one pads, so it sorts many pairs at a time."""

    num_labels: int
    threads = 1
    batch_size = 128
    rows_in_a_job = 8192
    encodes_with_a_transformer = False

    def encode(self, texts: Sequence[Words]) -> States:
        raise NotImplementedError

    def compare(self, premises: States, hypotheses: States) -> np.ndarray:
        """The logits, (pairs, labels)."""
        raise NotImplementedError

    def directions_of(self, states: States) -> Optional[np.ndarray]:
        """A unit vector for each text, if the model has sentence vectors."""
        return getattr(states, "directions", None)

    def cosines(self, premises: States, hypotheses: States) -> Optional[np.ndarray]:
        u, v = map(self.directions_of, (premises, hypotheses))
        return None if u is None else (u * v).sum(1)

    def check_length(self, pair: Pair[Words], path: Optional[str]) -> None:
        """For a network that limits the two texts together."""

    def batches(self, pairs: Sequence[Pair[Words]]) -> Iterable[Sequence[int]]:
        return batches_by_length(pairs, self.batch_size)

    def logits(
        self, pairs: Sequence[Pair[Words]], query: Optional[States] = None, alone: bool = False
    ) -> np.ndarray:
        """
        In the pairs' order. If all have one premise, it may be given encoded, as `query`.
        A caller that is itself one of several threads works `alone`.
        """

        def score(indices: Sequence[int]) -> np.ndarray:
            batch = [pairs[index] for index in indices]
            if query is None:
                return self.compare(*self.encode_sides(batch))
            candidates = self.encode([pair.hypothesis for pair in batch])
            return self.compare(query.select([0] * len(batch)), candidates)

        logits = np.empty((len(pairs), self.num_labels), np.float32)
        batches = list(self.batches(pairs))
        scored = in_order(score, batches, 1 if alone else self.threads)
        for indices, of_batch in zip(batches, scored, strict=True):
            logits[indices] = of_batch
        return logits

    def encode_sides(self, batch: Sequence[Pair[Words]]) -> tuple[States, States]:
        """Both in one pass, and a repeated text only once."""
        # Sorted, so that swapping the sides does not even change the rounding.
        texts = sorted({text for pair in batch for text in pair[:2]})
        encoded, row_of = self.encode(texts), {text: row for row, text in enumerate(texts)}
        return (
            encoded.select([row_of[pair.premise] for pair in batch]),
            encoded.select([row_of[pair.hypothesis] for pair in batch]),
        )


class KernelNetwork(Network):
    """
    A model from `bimpm_runtime.layers`. Nothing in it is padded, so each thread takes a few rows
    as they come, and sees them through from their text to their answer.
    """

    batch_size = rows_in_a_job = 64

    def __init__(self, model: Any, threads: int) -> None:
        self.model, self.num_labels, self.threads = model, model.width, threads
        self._members = getattr(model, "members", [model])

    @property
    def encodes_with_a_transformer(self) -> bool:  # type: ignore[override]
        return all(isinstance(getattr(x, "embedder", None), ContextualWords) for x in self._members)

    def check_length(self, pair: Pair[Words], path: Optional[str]) -> None:
        for member in self._members:
            if isinstance(member, JointTransformer):
                member.check_length(pair, path)

    def encode(self, texts: Sequence[Words]) -> States:
        return self.model.encode(texts)

    def compare(self, premises: States, hypotheses: States) -> np.ndarray:
        return self.model.compare(premises, hypotheses)

    def batches(self, pairs: Sequence[Pair[Words]]) -> Iterable[Sequence[int]]:
        # A few pairs are still shared among the threads, while each share repays its thread.
        share = max(math.ceil(len(pairs) / self.threads), _FEWEST_FOR_A_THREAD)
        return batches_in_order(pairs, share if len(pairs) < self.batch_size else self.batch_size)
