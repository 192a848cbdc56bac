"""The wiring of the layers: the twin of `bimpm_allennlp.models`, which tests hold it equal to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Optional

import numpy as np

from bimpm_runtime.kernels.sentences import Sentences, in_turn, pool
from bimpm_runtime.layers.dense import Dense
from bimpm_runtime.layers.fixed_words import FixedWords, WordMemory
from bimpm_runtime.layers.lstm import LastStates, Lstm, MeanOfStates
from bimpm_runtime.layers.matcher import BilateralMatcher
from bimpm_runtime.layers.packed import Packed, Several
from bimpm_runtime.layers.part import Array, Part
from bimpm_runtime.layers.transformer import ContextualWords
from bimpm_runtime.pairs import Words


@dataclass(eq=False)
class Verdict(Part):
    """Matching, aggregation and prediction: the paper's last three layers."""

    matcher: BilateralMatcher
    aggregator: LastStates | MeanOfStates
    head: list[Dense]
    symmetric: bool = False

    def __post_init__(self) -> None:
        self.require(self.matcher.width == self.aggregator.input_width)
        self.require(self.matcher.num_sides * self.aggregator.width == self.head[0].input_width)
        self.require(all(low.width == high.input_width for low, high in pairwise(self.head)))
        self.require(self.matcher.num_sides == 2 or not self.symmetric)
        self.input_widths, self.width = self.matcher.input_widths, self.head[-1].width

    def __call__(self, p: Packed, q: Packed) -> Array:
        vectors = self.aggregator(*self.matcher(p, q))
        if self.matcher.num_sides == 2:
            u, v = vectors.reshape(2, -1, vectors.shape[1])
            vectors = np.concatenate([u + v, abs(u - v)] if self.symmetric else [u, v], axis=1)
        for layer in self.head:
            vectors = layer(vectors)
        return vectors


@dataclass(eq=False)
class BiMPM(Part):
    """With a `line`, it starts from the cosine of the texts' mean vectors."""

    embedder: FixedWords | ContextualWords
    encoders: list[Lstm]
    verdict: Verdict
    line: Optional[Dense] = None

    def __post_init__(self) -> None:
        if isinstance(self.embedder, FixedWords):
            first = self.encoders[0].layers[0] if self.encoders else None
            widths, self._memory = [self.embedder.width], WordMemory(self.embedder, first)
        else:
            widths = list(self.embedder.widths)
        for encoder in self.encoders:
            self.require(encoder.input_width == widths[-1])
            widths.append(encoder.width)
        self.width, self._matched = self.verdict.width, len(self.verdict.input_widths)
        self.require(widths[-self._matched :] == self.verdict.input_widths)
        self.require(not self.line or (self.line.input_width, self.line.width) == (1, self.width))

    def encode(self, texts: Sequence[Words]) -> Packed:
        sentences = in_turn(np.fromiter(map(len, texts), np.intp, len(texts)))
        if isinstance(self.embedder, FixedWords):
            vectors, rows, gates = self._memory.look_up(texts)
            needs_words = self.line or self._matched > len(self.encoders)
            layers = [vectors.take(rows if needs_words else rows[:0], axis=0)]
        else:
            layers, gates = self.embedder.layers_of(texts), None
        directions = _mean_directions(layers[-1], sentences) if self.line else None
        for encoder in self.encoders:
            layers.append(encoder(layers[-1], sentences, gates))
            gates = None
        return Packed(layers[-self._matched :], sentences, directions)

    def compare(self, p: Packed, q: Packed) -> Array:
        logits = self.verdict(p, q)
        if self.line is None or p.directions is None:
            return logits
        return logits + self.line((p.directions * q.directions).sum(1, keepdims=True))


@dataclass(eq=False)
class Ensemble(Part):
    members: list[Part]
    slopes: list[float]  # each member's calibration
    offsets: list[list[float]]

    def __post_init__(self) -> None:
        members: list[Any] = self.members
        self._members, self.width, count = members, members[0].width, len(members)
        self.require(all(member.width == self.width for member in members))
        self._slopes = np.array(self.slopes, float).reshape(count, 1, 1)
        self._offsets = np.array(self.offsets, float).reshape(count, 1, self.width)

    def encode(self, texts: Sequence[Words]) -> Several:
        return Several([member.encode(texts) for member in self._members])

    def compare(self, p: Several, q: Several) -> Array:
        by_member = zip(self._members, p.members, q.members, strict=True)
        every = [member.compare(first, second) for member, first, second in by_member]
        logits = self._slopes * np.array(every) + self._offsets
        log_probabilities = logits - np.logaddexp.reduce(logits, axis=2, keepdims=True)
        return np.logaddexp.reduce(log_probabilities, axis=0) - np.log(len(every))


def _mean_directions(rows: Array, sentences: Sentences) -> Array:
    """At unit length. An empty text gets zeros."""
    means = pool(rows, sentences)[:, : rows.shape[1]]
    return means / np.maximum(np.sqrt((means * means).sum(1, keepdims=True)), 1e-12)
