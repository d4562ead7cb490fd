"""Eight numbers at a time, and bare pointers: the two tools the kernels add to Numba.

`Lanes` is LLVM's generic vector, so it becomes AVX-512, AVX2, SSE or NEON as the processor allows,
with the same results. The usual operators work lane by lane, and a scalar stands for eight copies.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
Pointer = Any  # indexed like an array, without the check for negative indices
Vector = Any


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _primitive(result: Callable[..., types.Type]) -> Callable[[Callable[..., Any]], Any]:
    """Define a function from its result type and `emit(context, builder, types, *values)`."""

    def define(emit: Callable[..., Any]) -> Any:
        def function(*values: Any) -> None:
            """Stands for the primitive in compiled code."""

        type_callable(function)(lambda context: result)
        arity = result.__code__.co_argcount
        lower_builtin(function, *[types.Any] * arity)(
            lambda context, builder, signature, values: emit(context, builder, signature, *values)
        )
        return function

    return define


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), WIDTH)(order))


def _spread(context: Any, builder: Any, value: Any, kind: types.Type, dtype: types.Type) -> Any:
    if isinstance(kind, Lanes):
        return value
    blank = context.get_value_type(Lanes(dtype))(ir.Undefined)
    one = builder.insert_element(blank, context.cast(builder, value, kind, dtype), _lane(0))
    return _shuffle(builder, one, blank, [0] * WIDTH)


def _lane(index: int) -> ir.Constant:
    return ir.IntType(32)(index)


def _is_float(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.DoubleType)


def _compare(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(symbol, a, b)

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, "f" + name if _is_float(a) else name)(a, b)


def _pick(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(_compare(symbol)(builder, a, b), a, b)


def _lane_by_lane(functions: list[Any], emit: Callable[..., Any], mask: bool = False) -> None:
    def result(a: types.Type, b: types.Type) -> types.Type | None:
        if isinstance(a, Lanes):
            return Lanes(types.boolean) if mask else a
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = signature.args
        return emit(builder, values[0], _spread(context, builder, values[1], second, first.dtype))

    for function in functions:
        type_callable(function)(lambda context: result)
        lower_builtin(function, Lanes, types.Any)(lower)


def smaller(a: Vector, b: Any) -> Vector:
    """The minimum, lane by lane."""


def larger(a: Vector, b: Any) -> Vector:
    """The maximum, lane by lane."""


_lane_by_lane([smaller], _pick("<"))
_lane_by_lane([larger], _pick(">"))
_lane_by_lane([operator.add, operator.iadd], _arithmetic("add"))
_lane_by_lane([operator.sub], _arithmetic("sub"))
_lane_by_lane([operator.mul], _arithmetic("mul"))
_lane_by_lane([operator.truediv], _arithmetic("div"))
_lane_by_lane([operator.rshift], _arithmetic("ashr"))
_lane_by_lane([operator.and_], _arithmetic("and_"))
_lane_by_lane([operator.lt], _compare("<"), mask=True)
_lane_by_lane([operator.le], _compare("<="), mask=True)
_lane_by_lane([operator.gt], _compare(">"), mask=True)
_lane_by_lane([operator.ge], _compare(">="), mask=True)


@_primitive(lambda value: Lanes(types.unliteral(value)))
def copies(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    """Eight copies of a scalar."""
    return _spread(context, builder, value, signature.args[0], signature.return_type.dtype)


@_primitive(lambda: Lanes(types.int32))
def lane_numbers(context: Any, builder: Any, signature: Any) -> Any:
    """0, 1, ..., 7."""
    return context.get_value_type(signature.return_type)(list(range(WIDTH)))


@_primitive(lambda integers: Lanes(types.float64))
def floats(context: Any, builder: Any, signature: Any, integers: Any) -> Any:
    return builder.sitofp(integers, context.get_value_type(signature.return_type))


@_primitive(lambda mask, chosen, other: chosen)
def where(context: Any, builder: Any, signature: Any, mask: Any, chosen: Any, other: Any) -> Any:
    other = _spread(context, builder, other, signature.args[2], signature.return_type.dtype)
    return builder.select(mask, chosen, other)


def _address(builder: Any, pointer: Any, index: Any) -> Any:
    vector = ir.VectorType(pointer.type.pointee, WIDTH)
    return builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer())


@_primitive(lambda pointer, index: Lanes(pointer.dtype))
def load(context: Any, builder: Any, signature: Any, pointer: Any, index: Any) -> Any:
    """pointer[index : index + 8]. Buffers are padded so that this may run past their end."""
    return builder.load(_address(builder, pointer, index), align=4)


@_primitive(lambda pointer, index, lanes: types.none)
def store(context: Any, builder: Any, signature: Any, pointer: Any, index: Any, lanes: Any) -> Any:
    builder.store(lanes, _address(builder, pointer, index), align=4)
    return context.get_dummy_value()


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, lanes: Any) -> Any:
        for step in (4, 2, 1):
            partners = _shuffle(builder, lanes, lanes, [lane ^ step for lane in range(WIDTH)])
            lanes = combine(builder, lanes, partners)
        return builder.extract_element(lanes, _lane(0))

    return _primitive(lambda lanes: lanes.dtype)(emit)


total, least, most = _reduction(_arithmetic("add")), _reduction(_pick("<")), _reduction(_pick(">"))


@_primitive(lambda lanes: lanes)
def running_sum(context: Any, builder: Any, signature: Any, lanes: Any) -> Any:
    zero = WIDTH  # the first lane of the second vector
    for order in (
        [zero, 0, zero, 2, zero, 4, zero, 6],
        [zero, zero, 1, 1, zero, zero, 5, 5],
        [zero, zero, zero, zero, 3, 3, 3, 3],
    ):
        lanes = builder.fadd(lanes, _shuffle(builder, lanes, lanes.type(None), order))
    return lanes


@_primitive(lambda lanes: lanes)
def last(context: Any, builder: Any, signature: Any, lanes: Any) -> Any:
    """Eight copies of the last lane."""
    return _shuffle(builder, lanes, lanes, [WIDTH - 1] * WIDTH)


@intrinsic
def at(typing: Any, buffer: types.Type, offset: types.Type) -> Any:
    """A pointer `offset` elements into a contiguous array, or past another pointer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = values[0]
        if isinstance(buffer, types.Array):
            start = context.make_array(buffer)(context, builder, start).data
        return builder.gep(start, [values[1]])

    return types.CPointer(buffer.dtype)(buffer, types.intp), emit


@intrinsic
def either(typing: Any, condition: types.Type, chosen: types.Type, other: types.Type) -> Any:
    """`chosen if condition else other` with no jump, for conditions that are a coin toss."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choice = builder.select(*values)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    kind = typing.unify_types(types.unliteral(chosen), types.unliteral(other))
    return kind(types.boolean, kind, kind), emit
