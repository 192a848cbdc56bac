"""LSTMs, and the two ways to sum one up. `rows` has a row for each token of the `sentences`."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Optional

import numpy as np

from bimpm_runtime.kernels.lstm import plan_steps, run_steps
from bimpm_runtime.kernels.matmul import multiply_padded, padded
from bimpm_runtime.kernels.sentences import Sentences, in_turn, pool
from bimpm_runtime.kernels.threads import THIS_THREAD
from bimpm_runtime.layers.part import Array, Part

Gates = tuple[Array, Array]  # the input's share, (directions, any, 4, size), and each token's row


@dataclass(eq=False)
class LstmLayer(Part):
    input_weights: Array  # (directions, 4 * size, inputs)
    recurrent_weights: Array  # (directions, 4 * size, size)
    bias: Array  # (directions, 4 * size)

    def __post_init__(self) -> None:
        directions, gates, size = self.shape_of(self.recurrent_weights, None, None, None)
        self.require(gates == 4 * size and directions <= 2)
        self.input_width = self.shape_of(self.input_weights, directions, gates, None)[2]
        self.shape_of(self.bias, directions, gates)
        self.directions, self.size, self.width = directions, size, directions * size
        self._input, recurrent = (
            padded(x.transpose(0, 2, 1)) for x in (self.input_weights, self.recurrent_weights)
        )
        self._fixed = recurrent, self.bias.reshape(directions, 4, size)
        self._no_history = np.empty((directions, 3, 0, size), np.float32)

    def gates_of(self, rows: Array) -> Array:
        gates = np.empty((self.directions, len(rows), 4 * self.size), np.float32)
        for d in range(self.directions):
            multiply_padded(rows, self._input[d], gates[d])
        return gates.reshape(self.directions, len(rows), 4, self.size)

    def run(self, gates: Gates, sentences: Sentences) -> Array:
        states = np.empty((len(sentences.places), self.directions, self.size), np.float32)
        (shares, rows), plan = gates, plan_steps(sentences, 1)
        inputs, outputs = (shares, rows[plan.places], *self._fixed), (states, self._no_history)
        run_steps(THIS_THREAD, plan, inputs, outputs)
        return states.reshape(len(states), self.width)


@dataclass(eq=False)
class Lstm(Part):
    layers: list[LstmLayer]

    def __post_init__(self) -> None:
        self.require(all(low.width == high.input_width for low, high in pairwise(self.layers)))
        self.input_width, self.width = self.layers[0].input_width, self.layers[-1].width

    def __call__(self, rows: Array, sentences: Sentences, gates: Optional[Gates] = None) -> Array:
        """The first layer's `gates` may be known already."""
        for layer in self.layers:
            rows = layer.run(gates or (layer.gates_of(rows), sentences.places), sentences)
            gates = None
        return rows


@dataclass(eq=False)
class LastStates(Part):
    lstm: Lstm

    def __post_init__(self) -> None:
        self.input_width, self.width = self.lstm.input_width, self.lstm.width
        self._forward_width = self.lstm.layers[-1].size

    def __call__(self, rows: Array, sentences: Sentences) -> Array:
        states, (_, starts, lengths) = self.lstm(rows, sentences), sentences
        out, half = np.zeros((len(lengths), self.width), np.float32), self._forward_width
        real = lengths.nonzero()[0]
        out[real, :half] = states[(starts + lengths - 1)[real], :half]
        out[real, half:] = states[starts[real], half:]
        return out


@dataclass(eq=False)
class MeanOfStates(Part):
    lstm: Lstm
    with_maximum: bool

    def __post_init__(self) -> None:
        self.input_width = self.lstm.input_width
        self.width = self.lstm.width * (2 if self.with_maximum else 1)

    def __call__(self, rows: Array, sentences: Sentences) -> Array:
        if not sentences.lengths.all():  # An empty sentence is read as one zero vector.
            rows = np.insert(rows, sentences.starts[sentences.lengths == 0], 0, axis=0)
            sentences = in_turn(sentences.lengths.clip(min=1))
        pooled = pool(self.lstm(rows, sentences), sentences)
        return pooled if self.with_maximum else pooled[:, : self.width].copy()
