"""
A row of floats as one value, with ordinary arithmetic: the processor's vector registers, for Numba.

LLVM vectorises loops by itself only when they are long and touch few arrays. Ours are neither.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numba.np.arrayobj import populate_array

# The features that Numba compiles for and files its cache under, so the width always agrees.
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
LANES = 16 if "+avx512f" in _FEATURES else 8
Lanes = Any
intrinsic: Any = extending.intrinsic  # Its stubs misdescribe what it returns.
_INT = ir.IntType(32)
VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def repeated(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, LANES)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [x.type for x in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments)


def _lane_by_lane(kinds: tuple, emit: Callable[..., Any]) -> Any:
    """The typing and code of an operation on lanes, where a number stands for itself repeated."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def as_lanes(value: Any, kind: Any) -> Any:
            if kind == _lanes:
                return value
            return repeated(builder, context.cast(builder, value, kind, types.float32))

        return emit(builder, *map(as_lanes, values, kinds))

    return _lanes(*kinds), generate


def _define_operator(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_context: Any, x: Any, y: Any) -> Any:
        return _lane_by_lane(
            (x, y), lambda builder, *xy: getattr(builder, instruction)(*xy, flags=["contract"])
        )

    overload(symbol)(lambda x, y: (lambda x, y: apply(x, y)) if _lanes in (x, y) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def filled(_context: Any, number: Any) -> Any:
    return _lane_by_lane((number,), lambda _builder, x: x)


@intrinsic
def root(_context: Any, x: Any) -> Any:
    return _lane_by_lane((x,), lambda builder, x: _call(builder, "sqrt", VECTOR, x))


@intrinsic
def if_greater(_context: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, x: Any, y: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", x, y), *choices)

    return _lane_by_lane((x, y, then, otherwise), emit)


@intrinsic
def aligned_empty(_context: Any, rows: Any, width: Any) -> Any:
    """Like `np.empty`, but it starts where a cache line does."""
    kind = types.Array(types.float32, 2, "C")

    def generate(context: Any, builder: Any, _signature: Any, shape: Any) -> Any:
        item = shape[0].type(4)
        stride, array = builder.mul(shape[1], item), context.make_array(kind)(context, builder)
        memory = context.nrt.meminfo_alloc_aligned(builder, builder.mul(shape[0], stride), 64)
        data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
        return populate_array(array, data, shape, [stride, item], item, memory)._getvalue()

    return kind(types.intp, types.intp), generate


class Rows:
    """Generates loads and stores on an array. With `within_row`, they stop at the row's end."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._context, self._builder, self._kind = context, builder, kind
        self._view = context.make_array(kind)(context, builder, value)
        self.count = builder.extract_value(self._view.shape, 0)

    @staticmethod
    def suit(kind: Any) -> bool:
        return kind.dtype == types.float32 and kind.layout == "C"

    def place_of(self, indices: list) -> Any:
        return cgutils.get_item_pointer(
            self._context, self._builder, self._kind, self._view, indices
        )

    def load(self, indices: list, within_row: bool) -> Any:
        builder, result = self._builder, cgutils.alloca_once(self._builder, VECTOR)
        self._access(
            indices,
            within_row,
            lambda address: builder.store(builder.load(address, align=4), result),
            lambda *at: builder.store(
                _call(builder, "masked.load", VECTOR, *at, VECTOR(None)), result
            ),
        )
        return builder.load(result)

    def store(self, indices: list, value: Any, within_row: bool) -> None:
        self._access(
            indices,
            within_row,
            lambda address: self._builder.store(value, address, align=4),
            lambda *at: _call(self._builder, "masked.store", ir.VoidType(), value, *at),
        )

    def _access(self, indices: list, within_row: bool, whole: Callable, masked: Callable) -> None:
        builder, view = self._builder, self._view
        address = builder.bitcast(self.place_of(indices), VECTOR.as_pointer())
        if not within_row:
            return whole(address)
        room = builder.sub(builder.extract_value(view.shape, len(indices) - 1), indices[-1])
        with builder.if_else(builder.icmp_signed(">=", room, room.type(LANES)), True) as branches:
            with branches[0]:
                whole(address)
            with branches[1]:
                places = ir.VectorType(_INT, LANES)(list(range(LANES)))
                limit = repeated(builder, builder.trunc(room, _INT))
                masked(address, _INT(4), builder.icmp_signed("<", places, limit))


def _access(
    array: Any, index: Any, stores: bool, within_row: bool, is_checked: bool = False
) -> Any:
    if not (Rows.suit(array) or is_checked) or len(index) != array.ndim:
        return None

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        rows = Rows(context, builder, array, values[0])
        indices = cgutils.unpack_tuple(builder, values[1])
        if not stores:
            return rows.load(indices, within_row)
        rows.store(indices, values[2], within_row)
        return context.get_dummy_value()

    index = types.UniTuple(types.intp, array.ndim)
    return types.void(array, index, _lanes) if stores else _lanes(array, index), generate


@intrinsic
def load(_context: Any, array: Any, index: Any) -> Any:
    """The floats from `array[index]` on. The row must hold them all."""
    return _access(array, index, stores=False, within_row=False)


@intrinsic
def store(_context: Any, array: Any, index: Any, _value: Any) -> Any:
    return _access(array, index, stores=True, within_row=False)


@intrinsic
def load_part(_context: Any, array: Any, index: Any) -> Any:
    """Like `load`, with zeros past the end of the row."""
    return _access(array, index, stores=False, within_row=True)


@intrinsic
def load_from_view(_context: Any, array: Any, index: Any) -> Any:
    """Like `load_part`, where the caller has checked that a row's floats are neighbours."""
    return _access(array, index, stores=False, within_row=True, is_checked=True)


@intrinsic
def store_part(_context: Any, array: Any, index: Any, _value: Any) -> Any:
    return _access(array, index, stores=True, within_row=True)
