"""A strategy fills its columns of the features of P's tokens."""

from dataclasses import dataclass

import numpy as np

from bimpm_runtime.kernels.alignment import align
from bimpm_runtime.kernels.attention import STRATEGIES
from bimpm_runtime.kernels.cosines import SAVED
from bimpm_runtime.kernels.matching import Sides, Strategies, describe
from bimpm_runtime.kernels.matmul import padded
from bimpm_runtime.kernels.sentences import Sentences, in_turn
from bimpm_runtime.kernels.threads import THIS_THREAD
from bimpm_runtime.layers.packed import Packed
from bimpm_runtime.layers.part import Array, Part


@dataclass(eq=False)
class Cosines(Part):
    """Neighbouring strategies that use the match function."""

    names: list[str]
    squared_weights: Array  # (strategies, directions, features, size)

    def __post_init__(self) -> None:
        shape = self.shape_of(self.squared_weights, len(self.names), None, None, None)
        strategies, self.directions, self._count, self.size = shape
        self.width = strategies * self.directions * self._count
        self._codes = np.array(list(map(STRATEGIES.index, self.names)))
        self._columns = padded(self.squared_weights.transpose(0, 1, 3, 2))

    def fill(self, sides: Sides, longest: int, features: Array, column: int) -> None:
        shape = 1, len(self._codes), len(SAVED), longest, self._columns.shape[3]
        run = Strategies(self._codes, self._columns, self._count, column)
        describe(THIS_THREAD, sides, run, (features, np.empty(shape, np.float32)), False)


@dataclass(eq=False)
class SoftAlignment(Part):
    sharpness: float
    weights: Array  # (directions, 3, size, hidden): for a token, its match and their product
    bias: Array

    def __post_init__(self) -> None:
        self.directions, _, self.size, hidden = self.shape_of(self.weights, None, 3, None, None)
        self.shape_of(self.bias, self.directions, hidden)
        self.width = self.directions * hidden
        self._fixed = float(self.sharpness), padded(self.weights), self.bias

    def fill(self, sides: Sides, longest: int, features: Array, column: int) -> None:
        align(sides, *self._fixed, features, column)


@dataclass(eq=False)
class Matcher(Part):
    """Describes each token of one side, by the strategies of each layer in turn."""

    by_layer: list[list[Cosines | SoftAlignment]]

    def __post_init__(self) -> None:
        every = [strategy for strategies in self.by_layer for strategy in strategies]
        self.require(all(isinstance(x, Cosines | SoftAlignment) for x in every))
        self._halves = [(first.directions, first.size) for first, *_ in self.by_layer]
        for strategies, halves in zip(self.by_layer, self._halves, strict=True):
            self.require(all((x.directions, x.size) == halves for x in strategies))
        self.input_widths = [directions * size for directions, size in self._halves]
        self.width = sum(strategy.width for strategy in every)

    def fill(self, p: Packed, q: Packed, longest: int, features: Array, rows: Array) -> None:
        column = 0
        for n, (strategies, halves) in enumerate(zip(self.by_layer, self._halves, strict=True)):
            u, v = (x.layers[n].reshape(len(x.layers[n]), *halves) for x in (p, q))
            sides = Sides(u, p.sentences, v, q.sentences, rows)
            for strategy in strategies:
                strategy.fill(sides, longest, features, column)
                column += strategy.width


@dataclass(eq=False)
class BilateralMatcher(Part):
    """Either side may be left out."""

    of_p: Matcher | None
    of_q: Matcher | None

    def __post_init__(self) -> None:
        first, *others = (x for x in (self.of_p, self.of_q) if x is not None)
        self.input_widths, self.width = first.input_widths, first.width
        self.require(
            all((x.input_widths, x.width) == (self.input_widths, self.width) for x in others)
        )
        self.num_sides = 1 + len(others)

    def __call__(self, p: Packed, q: Packed) -> tuple[Array, Sentences]:
        """The features of all the premises, and then those of all the hypotheses."""
        ways = [(x, *sides) for x, *sides in [(self.of_p, p, q), (self.of_q, q, p)] if x]
        described = in_turn(np.concatenate([own.sentences.lengths for _, own, _ in ways]))
        features = np.zeros((len(described.places), self.width), np.float32)
        longest, start = int(np.maximum(p.sentences.lengths, q.sentences.lengths).max()), 0
        for matcher, own, other in ways:
            matcher.fill(own, other, longest, features, described.places[start:])
            start += len(own.sentences.places)
        return features, described
