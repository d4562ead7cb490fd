"""Several numbers at a time, and bare pointers: the two tools the kernels add to Numba.

`Lanes` is LLVM's generic vector, so it becomes AVX-512, AVX2, SSE or NEON as the processor allows,
with the same results. The usual operators work lane by lane, and a scalar stands for its copies.
Eight lanes hold eight rows; four hold one row or bin in four columns.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bagwise.trees.jit import inlined

WIDTH = 8
_LINE = 128  # bytes
Pointer = Any  # indexed like an array, without the check for negative indices
Vector = Any
as_int: Any = np.intp  # widens any integer, so that compiled code has one type for it
_intrinsic: Callable[[Any], Any] = intrinsic


class Lanes(types.Type):
    def __init__(self, dtype: types.Type, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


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


def _shuffle(builder: Any, lanes: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(ir.IntType(32), len(order))(order))


def _spread(context: Any, builder: Any, value: Any, kind: types.Type, like: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    blank = context.get_value_type(like)(ir.Undefined)
    one = builder.insert_element(blank, context.cast(builder, value, kind, like.dtype), _lane(0))
    return _shuffle(builder, one, [0] * like.width)


def _lane(index: int) -> ir.Constant:
    return ir.IntType(32)(index)


def _bits(context: Any, builder: Any, mask: Any) -> Any:
    number = builder.bitcast(mask, ir.IntType(mask.type.count))
    return builder.zext(number, context.get_value_type(types.intp))


def _is_float(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.DoubleType | ir.FloatType)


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
            return Lanes(types.boolean, a.width) if mask else a
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = signature.args
        return emit(builder, values[0], _spread(context, builder, values[1], second, first))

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
_lane_by_lane([operator.and_], _arithmetic("and_"))
_lane_by_lane([operator.eq], _compare("=="), mask=True)
_lane_by_lane([operator.lt], _compare("<"), mask=True)
_lane_by_lane([operator.le], _compare("<="), mask=True)
_lane_by_lane([operator.gt], _compare(">"), mask=True)
_lane_by_lane([operator.ge], _compare(">="), mask=True)


def _copier(width: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, value: Any) -> Any:
        return _spread(context, builder, value, signature.args[0], signature.return_type)

    return _primitive(lambda value: Lanes(types.unliteral(value), width))(emit)


def _loader(width: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, pointer: Any, index: Any) -> Any:
        return builder.load(_address(builder, pointer, index, width), align=4)

    return _primitive(lambda pointer, index: Lanes(pointer.dtype, width))(emit)


def _converter(dtype: types.Type, instruction: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, lanes: Any) -> Any:
        if signature.args[0] == signature.return_type:
            return lanes
        return getattr(builder, instruction)(lanes, context.get_value_type(signature.return_type))

    return _primitive(lambda lanes: Lanes(dtype, lanes.width))(emit)


def _shuffler(*order: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, lanes: Any) -> Any:
        return _shuffle(builder, lanes, list(order))

    return _primitive(lambda lanes: Lanes(lanes.dtype, len(order)))(emit)


def _address(builder: Any, pointer: Any, index: Any, width: int) -> Any:
    vector = ir.VectorType(pointer.type.pointee, width)
    return builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer())


eight, four = _copier(WIDTH), _copier(4)  # copies of a scalar
load, load_four = _loader(WIDTH), _loader(4)  # buffers are padded, so loads may pass their end
floats = _converter(types.float64, "sitofp")
singles, whole = _converter(types.float32, "sitofp"), _converter(types.int32, "fptosi")
twice, halves_swapped = _shuffler(0, 1, 2, 3, 0, 1, 2, 3), _shuffler(4, 5, 6, 7, 0, 1, 2, 3)
PAIR_STARTS = (0, 4, 2, 6)  # four pairs in eight lanes, placed so that one instruction parts them
firsts, seconds = _shuffler(*PAIR_STARTS), _shuffler(*(start + 1 for start in PAIR_STARTS))


@_primitive(lambda: Lanes(types.int32))
def lane_numbers(context: Any, builder: Any, signature: Any) -> Any:
    """0, 1, ..., 7."""
    return context.get_value_type(signature.return_type)(list(range(WIDTH)))


@_primitive(lambda mask, chosen, other: chosen)
def where(context: Any, builder: Any, signature: Any, mask: Any, chosen: Any, other: Any) -> Any:
    other = _spread(context, builder, other, signature.args[2], signature.return_type)
    return builder.select(mask, chosen, other)


@_primitive(lambda mask: types.intp)
def bits(context: Any, builder: Any, signature: Any, mask: Any) -> Any:
    """A mask as an integer, with lane k in bit k."""
    return _bits(context, builder, mask)


@_primitive(lambda mask: types.intp)
def count(context: Any, builder: Any, signature: Any, mask: Any) -> Any:
    return builder.ctpop(_bits(context, builder, mask))


@_primitive(lambda table, indices, step: Lanes(table.dtype))
def fetch(context: Any, builder: Any, signature: Any, table: Any, indices: Any, step: Any) -> Any:
    """table[indices[:8] * step]."""
    lanes = context.get_value_type(signature.return_type)(ir.Undefined)
    for lane in map(_lane, range(WIDTH)):
        # Atomic only so that LLVM does not pick the index out of a vector, which is slower.
        index = builder.load_atomic(builder.gep(indices, [lane]), "unordered", 4)
        index = builder.mul(builder.zext(index, step.type), step)
        lanes = builder.insert_element(lanes, builder.load(builder.gep(table, [index])), lane)
    return lanes


@_primitive(lambda pointer: types.CPointer(types.int32))
def as_words(context: Any, builder: Any, signature: Any, pointer: Any) -> Any:
    """The same memory, as int32."""
    return builder.bitcast(pointer, context.get_value_type(signature.return_type))


@_primitive(lambda pointer, index: types.int32)
def word_at(context: Any, builder: Any, signature: Any, pointer: Any, index: Any) -> Any:
    """The four bytes from pointer[index] on, lowest first, wherever they lie."""
    address = builder.bitcast(builder.gep(pointer, [index]), ir.IntType(32).as_pointer())
    return builder.load(address, align=1)


@_primitive(lambda pointer, index, lanes: types.none)
def store(context: Any, builder: Any, signature: Any, pointer: Any, index: Any, lanes: Any) -> Any:
    builder.store(lanes, _address(builder, pointer, index, lanes.type.count), align=4)
    return context.get_dummy_value()


@_primitive(lambda pointer, offset: types.none)
def _prefetch_line(context: Any, builder: Any, signature: Any, pointer: Any, offset: Any) -> Any:
    address = builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [offset])
    flags = [*map(_lane, (0, 3, 1))]
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [address, *flags])
    return context.get_dummy_value()


@_primitive(lambda pointer, first, second: types.none)
def add_pair(context: Any, builder: Any, signature: Any, pointer: Any, a: Any, b: Any) -> Any:
    """pointer[0] += a and pointer[1] += b, for the price of one."""
    dtype = signature.args[0].dtype
    a, b = (
        context.cast(builder, *given, dtype)
        for given in zip((a, b), signature.args[1:], strict=True)
    )
    pair = ir.VectorType(a.type, 2)(ir.Undefined)
    pair = builder.insert_element(builder.insert_element(pair, a, _lane(0)), b, _lane(1))
    address = builder.bitcast(pointer, pair.type.as_pointer())
    builder.store(
        _arithmetic("add")(builder, builder.load(address, align=8), pair), address, align=8
    )
    return context.get_dummy_value()


@_primitive(lambda pointer, size, lanes, chosen: types.intp)
def append(
    context: Any, builder: Any, signature: Any, pointer: Any, size: Any, lanes: Any, chosen: Any
) -> Any:
    """Store the int32 lanes that some `bits` choose from pointer[size] on; return the new size.

    Up to eight elements past the new size are overwritten with junk.
    """
    orders = bytearray()
    for pattern in range(2**WIDTH):
        orders += bytes(lane for lane in range(WIDTH) if pattern >> lane & 1).ljust(WIDTH, b"\0")
    name, constant = "bagwise.orders", cgutils.make_bytearray(orders)
    table = builder.module.globals.get(name) or cgutils.global_constant(builder, name, constant)
    rows = builder.bitcast(table, ir.VectorType(ir.IntType(8), WIDTH).as_pointer())
    order = builder.zext(builder.load(builder.gep(rows, [chosen]), align=1), lanes.type)
    packed = lanes.type(ir.Undefined)
    for lane in map(_lane, range(WIDTH)):  # LLVM turns this into one permutation
        item = builder.extract_element(lanes, builder.extract_element(order, lane))
        packed = builder.insert_element(packed, item, lane)
    builder.store(packed, _address(builder, pointer, size, WIDTH), align=4)
    return builder.add(size, builder.ctpop(chosen))


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, lanes: Any) -> Any:
        for step in (4, 2, 1):
            partners = _shuffle(builder, lanes, [lane ^ step for lane in range(WIDTH)])
            lanes = combine(builder, lanes, partners)
        return builder.extract_element(lanes, _lane(0))

    return _primitive(lambda lanes: lanes.dtype)(emit)


total, least, most = _reduction(_arithmetic("add")), _reduction(_pick("<")), _reduction(_pick(">"))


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


@inlined
def prefetch(pointer: Pointer, n_bytes: int) -> None:
    """Start bringing this memory into the cache. It reads nothing, so any address is safe."""
    for offset in range(0, n_bytes, 64):
        _prefetch_line(pointer, offset)


@inlined
def before(stop: int, start: int) -> Vector:
    """Which of the eight positions from `start` on lie before `stop`."""
    return lane_numbers() < stop - start


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An empty array on cache lines of its own, so that no vector or other thread straddles one."""
    size = math.prod(shape)
    room: np.ndarray = np.empty(size + _LINE, dtype)
    start = -room.ctypes.data % _LINE // room.itemsize
    return room[start : start + size].reshape(shape)
