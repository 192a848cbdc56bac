"""A strategy fills its columns of the features of P's tokens."""

from dataclasses import dataclass

import numpy as np

from bimpm_runtime.kernels.alignment import Alignment, align
from bimpm_runtime.kernels.attention import STRATEGIES
from bimpm_runtime.kernels.cosines import SAVED
from bimpm_runtime.kernels.matching import Sides, Strategies, describe_ways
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

    def fill(self, ways: list[Sides], longest: int, features: Array, column: int) -> None:
        shape = len(ways), 1, len(self._codes), len(SAVED), longest, self._columns.shape[3]
        run = Strategies(self._codes, self._columns, self._count, column)
        describe_ways(THIS_THREAD, ways, [run], features, np.empty(shape, np.float32), False)


@dataclass(eq=False)
class SoftAlignment(Part):
    sharpness: float
    weights: Array  # (directions, 3, size, hidden): for a token, its match and their product
    bias: Array

    def __post_init__(self) -> None:
        self.directions, _, self.size, hidden = self.shape_of(self.weights, None, 3, None, None)
        self.shape_of(self.bias, self.directions, hidden)
        self.width = self.directions * hidden
        self._layer = Alignment(float(self.sharpness), padded(self.weights), self.bias)

    def fill(self, ways: list[Sides], longest: int, features: Array, column: int) -> None:
        for sides in ways:
            align(THIS_THREAD, sides, self._layer, features, column)


@dataclass(eq=False)
class Matcher(Part):
    """Describes the tokens of its `sides`, "p" or "q" or both, by each layer's strategies."""

    sides: list[str]
    by_layer: list[list[Cosines | SoftAlignment]]

    def __post_init__(self) -> None:
        self._halves = [(first.directions, first.size) for first, *_ in self.by_layer]
        for strategies, halves in zip(self.by_layer, self._halves, strict=True):
            self.require(all((x.directions, x.size) == halves for x in strategies))
        self.input_widths = [directions * size for directions, size in self._halves]
        self.width = sum(x.width for strategies in self.by_layer for x in strategies)

    def fill(self, ways: dict[str, tuple[Packed, Packed, Array]], longest: int, out: Array) -> None:
        """For each side: its texts, the others, and its tokens' rows of `out`."""
        column = 0
        for n, (strategies, halves) in enumerate(zip(self.by_layer, self._halves, strict=True)):
            sides = []
            for own, other, rows in map(ways.__getitem__, self.sides):
                u, v = own.layers[n].reshape(-1, *halves), other.layers[n].reshape(-1, *halves)
                sides.append(Sides(u, own.sentences, v, other.sentences, rows))
            for strategy in strategies:
                strategy.fill(sides, longest, out, column)
                column += strategy.width


@dataclass(eq=False)
class BilateralMatcher(Part):
    matchers: list[Matcher]  # one, if the sides share their weights

    def __post_init__(self) -> None:
        self.input_widths, self.width = self.matchers[0].input_widths, self.matchers[0].width
        self.require(all(x.input_widths == self.input_widths for x in self.matchers))
        self.require(all(x.width == self.width for x in self.matchers))
        self._sides = [side for matcher in self.matchers for side in matcher.sides]
        self.require(self._sides in (["p"], ["q"], ["p", "q"]))
        self.num_sides = len(self._sides)

    def __call__(self, p: Packed, q: Packed) -> tuple[Array, Sentences]:
        """The features of all the premises, and then those of all the hypotheses."""
        lengths = {"p": p.sentences.lengths, "q": q.sentences.lengths}
        described = in_turn(np.concatenate([lengths[side] for side in self._sides]))
        features = np.zeros((len(described.places), self.width), np.float32)
        first_of_q = len(features) - len(q.sentences.places)
        ways = {"p": (p, q, described.places), "q": (q, p, described.places[first_of_q:])}
        longest = int(np.maximum(*lengths.values()).max())
        for matcher in self.matchers:
            matcher.fill(ways, longest, features)
        return features, described
