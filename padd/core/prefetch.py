"""A hint to the processor. Hash tables larger than its caches are several times faster with it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload


def prefetch(array: Any, index: int) -> None:
    """Start loading `array[index]`, without waiting for it. Outside a kernel it does nothing."""


@intrinsic  # type: ignore[untyped-decorator]
def _llvm_prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, word(0), word(3), word(1)])  # For reading; into every cache; data.

    return types.none(array, index), emit


@overload(prefetch, jit_options={"_nrt": False, "forceinline": True})  # type: ignore[untyped-decorator]
def _compiled(array: Any, index: Any) -> Any:
    def hint(array: Any, index: Any) -> None:
        _llvm_prefetch(array, index)

    return hint
