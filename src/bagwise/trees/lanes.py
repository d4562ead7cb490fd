"""Eight numbers at a time, and bare pointers: the two tools the kernels add to Numba.

`Lanes` is LLVM's generic vector, so it becomes AVX-512, AVX2, SSE or NEON as the processor allows,
with the same results. The usual operators work lane by lane, and a scalar stands for eight copies.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
Pointer = Any  # indexed like an array, without the check for negative indices
Vector = Any
as_int: Any = np.intp  # widens any integer, so that compiled code has one type for it
_intrinsic: Callable[[Any], Any] = intrinsic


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
_lane_by_lane([operator.eq], _compare("=="), mask=True)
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


@_primitive(lambda pointer, first, second: types.none)
def add_pair(context: Any, builder: Any, signature: Any, pointer: Any, a: Any, b: Any) -> Any:
    """pointer[0] += a and pointer[1] += b, for the price of one."""
    pair = ir.VectorType(a.type, 2)(ir.Undefined)
    pair = builder.insert_element(builder.insert_element(pair, a, _lane(0)), b, _lane(1))
    address = builder.bitcast(pointer, pair.type.as_pointer())
    builder.store(builder.fadd(builder.load(address, align=8), pair), address, align=8)
    return context.get_dummy_value()


@_primitive(lambda first, second: types.UniTuple(first, 2))
def unzip(context: Any, builder: Any, signature: Any, first: Any, second: Any) -> Any:
    """The even and the odd lanes of sixteen."""
    halves = [_shuffle(builder, first, second, list(range(odd, 2 * WIDTH, 2))) for odd in (0, 1)]
    return context.make_tuple(builder, signature.return_type, halves)


def _append_words(builder: Any, address: Any, words: Any, bits: Any, per_item: int) -> None:
    """Store the items of eight 32-bit words whose bit is set, packed to the front."""
    n_items, byte, word = WIDTH // per_item, ir.IntType(8), ir.IntType(32)
    orders = bytearray()
    for mask in range(2**n_items):
        chosen = [lane for lane in range(WIDTH) if mask >> lane // per_item & 1]
        orders += bytes(chosen).ljust(WIDTH, b"\0")
    name, constant = f"bagwise.orders{per_item}", cgutils.make_bytearray(orders)
    table = builder.module.globals.get(name) or cgutils.global_constant(builder, name, constant)
    rows = builder.bitcast(table, ir.VectorType(byte, WIDTH).as_pointer())
    order = builder.load(builder.gep(rows, [bits]), align=1)
    order, packed = builder.zext(order, ir.VectorType(word, WIDTH)), words.type(ir.Undefined)
    for lane in map(_lane, range(WIDTH)):  # LLVM turns this into one permutation
        item = builder.extract_element(words, builder.extract_element(order, lane))
        packed = builder.insert_element(packed, item, lane)
    builder.store(packed, builder.bitcast(address, words.type.as_pointer()), align=4)


@_primitive(lambda pointer, size, lanes, mask: types.intp)
def append(
    context: Any, builder: Any, signature: Any, pointer: Any, size: Any, lanes: Any, mask: Any
) -> Any:
    """Store the chosen lanes from pointer[size] on, and return the new size.

    Up to eight elements past the new size are overwritten with junk.
    """
    bits = builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), size.type)
    n_parts, word = 2 if _is_float(lanes) else 1, ir.IntType(32)
    words, n_items = builder.bitcast(lanes, ir.VectorType(word, WIDTH * n_parts)), WIDTH // n_parts
    for part in range(n_parts):
        own = builder.and_(builder.lshr(bits, bits.type(part * n_items)), bits.type(2**n_items - 1))
        eight = _shuffle(builder, words, words, [part * WIDTH + lane for lane in range(WIDTH)])
        _append_words(builder, builder.gep(pointer, [size]), eight, own, n_parts)
        size = builder.add(size, builder.ctpop(own))
    return size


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


@_intrinsic
def at(typing: Any, buffer: Any, offset: types.Type) -> Any:
    """A pointer `offset` elements into a contiguous array, or past another pointer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = values[0]
        if isinstance(buffer, types.Array):
            start = context.make_array(buffer)(context, builder, start).data
        return builder.gep(start, [values[1]])

    return types.CPointer(buffer.dtype)(buffer, types.intp), emit


@_intrinsic
def either(typing: Any, condition: types.Type, chosen: types.Type, other: types.Type) -> Any:
    """`chosen if condition else other` with no jump, for conditions that are a coin toss."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choice = builder.select(*values)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    kind = typing.unify_types(types.unliteral(chosen), types.unliteral(other))
    return kind(types.boolean, kind, kind), emit
