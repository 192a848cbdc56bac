"""
(x ∘ y) · W² for rows x and y, with its gradient: what both cosine kernels are made of.

Results have one column for each perspective, padded to whole panels.
"""

import numpy as np
from torch import Tensor

from bimpm_allennlp.modules.kernels.launch import helper
from bimpm_allennlp.modules.kernels.matmul import (
    PANEL_WIDTH,
    add_product,
    add_transposed_product,
    product_buffer,
)

Array = np.ndarray
# A vector shorter than the root of this counts as zero, and its cosines are 0.
SMALLEST_SQUARED_NORM = 1e-16


def padded_width(weights: Tensor) -> int:
    return -(-weights.shape[1] // PANEL_WIDTH) * PANEL_WIDTH


@helper
def clear(x: Array) -> None:
    for r in range(len(x)):
        for h in range(x.shape[1]):
            x[r, h] = 0


@helper
def _times(x: Array, y: Array) -> Array:
    product = np.empty(x.shape, np.float32)
    for r in range(len(x)):
        for h in range(x.shape[1]):
            product[r, h] = x[r, h] * y[r, h]
    return product


@helper
def weighted_dots(x: Array, y: Array, columns: Array) -> Array:
    """`columns` is `as_panels` of W² transposed."""
    dots = product_buffer(len(x), columns)
    add_product(_times(x, y), columns, dots, len(x))
    return dots


@helper
def store_inverse_norms(x: Array, columns: Array, out: Array) -> None:
    squared = weighted_dots(x, x, columns)
    for r in range(len(x)):
        for k in range(out.shape[1]):
            out[r, k] = np.float32(1) / np.sqrt(
                max(squared[r, k], np.float32(SMALLEST_SQUARED_NORM))
            )


@helper
def add_dot_gradients(
    d_dots: Array, x: Array, y: Array, rows: Array, d_x: Array, d_y: Array, d_columns: Array
) -> None:
    """`rows` is `as_panels` of W², and `d_columns` is the gradient of W² transposed."""
    count, size = x.shape
    d_products = product_buffer(count, rows)
    add_product(d_dots, rows, d_products, count)
    for r in range(count):
        for h in range(size):
            d_x[r, h] += d_products[r, h] * y[r, h]
        for h in range(size):
            d_y[r, h] += d_products[r, h] * x[r, h]
    add_transposed_product(_times(x, y), d_dots, d_columns)
