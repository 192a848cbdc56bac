"""The inner loops of a matrix product, written out so that their sums stay in registers."""

from itertools import product
from typing import Any

from numba import types
from numba.core import cgutils

from bimpm_runtime.kernels.lanes import LANES, VECTOR, Rows, intrinsic, repeated


def strip_of(columns: int, height: int) -> Any:
    """
    `strip(left, right, out, rows, x, adds)` multiplies for that many `columns` from `x`, in tiles
    of `height` rows, and returns `columns`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tiles, rows = _Tiles(context, builder, signature.args, values, columns), values[3]
        number, done = rows.type, cgutils.alloca_once_value(builder, rows.type(0))
        # A few last rows get a lower tile.
        for size, fewest in (height, 5), (4, 3), (2, 1):
            span = builder.load(done), builder.sub(rows, number(fewest - 1)), number(size)
            with cgutils.for_range_slice(builder, *span) as (first, _):
                tiles.multiply(first, size)
                builder.store(builder.add(first, number(size)), done)
        return number(columns)

    @intrinsic
    def strip(_context: Any, left: Any, right: Any, out: Any, rows: Any, x: Any, adds: Any) -> Any:
        if left.dtype != types.float32 or not (Rows.suit(right) and Rows.suit(out)):
            return None
        return types.intp(left, right, out, types.intp, types.intp, types.boolean), generate

    return strip


class _Tiles:
    def __init__(self, context: Any, builder: Any, kinds: Any, values: Any, columns: int) -> None:
        self._builder, (self._rows, x, self._adds) = builder, values[3:]
        arrays = zip(kinds[:3], values[:3], strict=True)
        self._left, self._right, self._out = (Rows(context, builder, *array) for array in arrays)
        self._columns = [builder.add(x, x.type(offset)) for offset in range(0, columns, LANES)]

    def multiply(self, first: Any, height: int) -> None:
        """In the place of any row past the end, the last one is worked out again."""
        builder, out, columns = self._builder, self._out, self._columns
        last = builder.sub(self._rows, first.type(1))
        wanted = [builder.add(first, first.type(i)) for i in range(height)]
        rows = [builder.select(builder.icmp_signed("<", r, last), r, last) for r in wanted]
        cells = list(product(range(height), range(len(columns))))
        sums = {cell: cgutils.alloca_once_value(builder, VECTOR(None)) for cell in cells}

        with builder.if_then(self._adds):
            for i, j in cells:
                builder.store(out.load([rows[i], columns[j]], j == len(columns) - 1), sums[i, j])
        with cgutils.for_range(builder, self._right.count) as inner:
            vectors = [self._right.load([inner.index, x], False) for x in columns]
            for i, row in enumerate(rows):
                factor = repeated(builder, builder.load(self._left.place_of([row, inner.index])))
                for j, vector in enumerate(vectors):
                    term = builder.fmul(factor, vector, flags=["contract"])
                    total = builder.fadd(builder.load(sums[i, j]), term, flags=["contract"])
                    builder.store(total, sums[i, j])
        for i, j in cells:
            out.store([rows[i], columns[j]], builder.load(sums[i, j]), j == len(columns) - 1)
