"""What compiled loops are made with. Only this module uses numba's private API."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[_Function], _Function]:
    """numba's `njit`, without the GIL, and kept in numba's cache."""

    def decorate(function: _Function) -> _Function:
        try:
            # numba notices a change in a kernel's own file, but not in a helper from another. It
            # files kernels by name, so the time of installing there makes an upgrade start afresh.
            function.__qualname__ += f"_{int(Path(function.__code__.co_filename).stat().st_mtime)}"
            return njit(cache=True, nogil=True, **options)(function)
        except (OSError, RuntimeError):  # the source is in a zip file, or no folder is writable
            return njit(nogil=True, **options)(function)

    return decorate


# For loops that allocate nothing, where counting references would only cost time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
kernel: Any = compiled(**_OPTIONS)
helper = register_jitable(**_OPTIONS)

# Under numba, `int` leaves an unsigned number unsigned.
signed = cast("Callable[[Any], int]", np.int64)

AHEAD = 24  # about as many cache misses as a core can wait for at once


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """A hint that `array[index]` will be written. It can't fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, flag(1), flag(3), flag(1)])

    return types.void(array, index), generate


prefetch: Any = intrinsic(_prefetch)


def _word_at(_: Any, data: Any, position: Any) -> Any:
    """Eight unaligned bytes, in the machine's order: little-endian wherever Flink has wheels."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_address(context, builder, signature, arguments), align=1)

    return types.uint64(data, types.int64), generate


def _set_word_at(_: Any, data: Any, position: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _word_address(context, builder, signature, arguments), align=1)

    return types.void(data, types.int64, types.uint64), generate


def _word_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), ir.IntType(64).as_pointer())


load_word: Any = intrinsic(_word_at)
_store_word: Any = intrinsic(_set_word_at)


@helper
def copy_bytes(source: Any, start: int, target: Any, place: int, length: int) -> None:
    """Between contiguous arrays. The last word may overlap the one before, which spares a tail."""
    if length < 8:
        for offset in range(length):  # unsigned indices skip numba's test for negative ones
            target[np.uintp(place + offset)] = source[np.uintp(start + offset)]
        return
    offset = 0
    while offset < length - 8:
        _store_word(target, place + offset, load_word(source, start + offset))
        offset += 8
    _store_word(target, place + length - 8, load_word(source, start + length - 8))
