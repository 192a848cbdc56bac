"""A small single-threaded matrix product, for the inner loops where a BLAS call costs too much."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.lib.stride_tricks import as_strided

from bimpm_allennlp.modules.kernels.launch import helper

# Four rows of 24 sums fill twelve of AVX2's sixteen registers.
PANEL_WIDTH = 24
_LANES = 8


@helper
def as_panels(matrix: np.ndarray, transposed: bool) -> np.ndarray:
    """A (depth, columns) matrix, or its transpose, as (panels, depth, PANEL_WIDTH)."""
    depth, columns = (matrix.shape[1], matrix.shape[0]) if transposed else matrix.shape
    panels = np.zeros((-(-columns // PANEL_WIDTH), depth, PANEL_WIDTH), np.float32)
    for panel in range(len(panels)):
        first = np.uintp(panel * PANEL_WIDTH)
        for k in range(depth):
            for c in range(min(PANEL_WIDTH, columns - panel * PANEL_WIDTH)):
                column = first + np.uintp(c)
                panels[panel, k, c] = matrix[column, k] if transposed else matrix[k, column]
    return panels


def _tile_product(height: int) -> Any:
    """
    Code that adds `left[row : row + height] @ panels[panel]` to its place in `out`.

    It is written as vectors because LLVM will not keep a tile in registers by itself.
    """
    vector = ir.VectorType(ir.FloatType(), _LANES)
    int32 = ir.IntType(32)
    offsets = range(0, PANEL_WIDTH, _LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, panels, out = (
            (kind, context.make_array(kind)(context, builder, value))
            for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
        )
        first_row, panel = arguments[3:]
        integer = panel.type
        first_column = builder.mul(panel, integer(PANEL_WIDTH))
        rows = [builder.add(first_row, integer(offset)) for offset in range(height)]

        def address(array: Any, indices: list) -> Any:
            return cgutils.get_item_pointer(context, builder, array[0], array[1], indices)

        def vector_at(array: Any, indices: list, offset: int) -> Any:
            start = address(array, indices)
            return builder.bitcast(builder.gep(start, [int32(offset)]), vector.as_pointer())

        def broadcast(array: Any, indices: list) -> Any:
            scalar = builder.load(address(array, indices))
            single = builder.insert_element(vector(None), scalar, int32(0))
            return builder.shuffle_vector(single, single, ir.VectorType(int32, _LANES)(None))

        targets = [vector_at(out, [row, first_column], x) for row in rows for x in offsets]
        sums = [cgutils.alloca_once_value(builder, builder.load(x, align=4)) for x in targets]
        with cgutils.for_range(builder, builder.extract_value(panels[1].shape, 1)) as loop:
            start = [panel, loop.index, integer(0)]
            columns = [builder.load(vector_at(panels, start, x), align=4) for x in offsets]
            for r, row in enumerate(rows):
                factor = broadcast(left, [row, loop.index])
                for column, total in zip(columns, sums[r * len(columns) :], strict=False):
                    product = builder.fmul(factor, column, flags=["contract"])
                    added = builder.fadd(builder.load(total), product, flags=["contract"])
                    builder.store(added, total)
        for total, target in zip(sums, targets, strict=True):
            builder.store(builder.load(total), target, align=4)

    @intrinsic
    def tile(_context: Any, left: Any, panels: Any, out: Any, row: Any, panel: Any) -> Any:
        if all(x.dtype == types.float32 for x in (left, panels, out)) and out.layout == "C":
            return types.void(left, panels, out, types.intp, types.intp), generate

    return tile


_four_rows, _two_rows, _one_row = map(_tile_product, (4, 2, 1))


@helper
def product_buffer(rows: int, panels: np.ndarray) -> np.ndarray:
    return np.zeros((rows, len(panels) * PANEL_WIDTH), np.float32)


@helper
def add_product(left: np.ndarray, panels: np.ndarray, out: np.ndarray, rows: int) -> None:
    """`out[:rows] += left[:rows] @ matrix`, for a matrix laid out as by `as_panels`."""
    for panel in range(len(panels)):
        for row in range(0, rows - 3, 4):
            _four_rows(left, panels, out, row, panel)
        if rows & 2:
            _two_rows(left, panels, out, rows & ~3, panel)
        if rows & 1:
            _one_row(left, panels, out, rows - 1, panel)


@helper
def add_transposed_product(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`out += left.T @ right[: len(left)]`, where `right` is a whole number of panels wide."""
    shape = right.shape[1] // PANEL_WIDTH, len(left), PANEL_WIDTH
    panels = as_strided(right, shape, (4 * PANEL_WIDTH, right.strides[0], 4))
    add_product(left.T, panels, out, left.shape[1])
