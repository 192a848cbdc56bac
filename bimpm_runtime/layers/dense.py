from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bimpm_runtime.kernels.matmul import multiply_padded, padded
from bimpm_runtime.layers.part import Array, Part

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}


@dataclass(eq=False)
class Dense(Part):
    weights: Array  # (outputs, inputs)
    bias: Array
    activation: str = "linear"

    def __post_init__(self) -> None:
        self.width, self.input_width = self.shape_of(self.weights, None, None)
        self.shape_of(self.bias, self.width)
        self._columns, self._activate = padded(self.weights.T), _ACTIVATIONS[self.activation]

    def __call__(self, rows: Array) -> Array:
        out = np.empty((len(rows), self.width), np.float32)
        multiply_padded(rows, self._columns, out)
        out += self.bias
        return self._activate(out)
