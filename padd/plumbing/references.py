"""Passing a named tuple to compiled functions as one pointer.

Numba copies a tuple into every call, seven words for each array in it. For the search, whose state is some fifty
arrays, that is most of the code to compile. The source reads the same either way.
"""

import zlib
from typing import Any, TypeVar

import numba
from numba.core import cgutils, imputils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

T = TypeVar("T", bound=type)


def by_reference(named_tuple: T) -> T:
    """Mark a named tuple that Python makes. Kernels can read its fields, but not make, unpack or return one."""
    typeof_impl.register(named_tuple, lambda value, _: _Reference(type(value), tuple(map(numba.typeof, value))))
    return named_tuple


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, named_tuple: Any, members: tuple[Any, ...]) -> None:
        self.target = types.BaseTuple.from_types(members, named_tuple)
        super().__init__(f"{named_tuple.__name__}{zlib.crc32(self.target.name.encode()):x}")


@register_model(_Reference)
class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, cgutils.voidptr_t)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return dict(zip(reference.target.fields, reference.target, strict=True)).get(name)


@lower_getattr_generic(_Reference)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    at = reference.target.fields.index(name)
    whole = builder.bitcast(pointer, context.get_value_type(reference.target).as_pointer())
    field = builder.load(cgutils.gep_inbounds(builder, whole, 0, at))
    field.set_metadata("invariant.load", builder.module.add_metadata([]))  # So loops need not read it again.
    return imputils.impl_ret_borrowed(context, builder, reference.target[at], field)


@unbox(_Reference)  # type: ignore[untyped-decorator]
def _copy_to_stack(reference: _Reference, value: Any, call: Any) -> Any:
    """The copy lives as long as the call from Python does."""
    native = call.unbox(reference.target, value)

    def release() -> None:
        call.context.nrt.decref(call.builder, reference.target, call.builder.load(copy))
        if native.cleanup:
            native.cleanup()

    copy = cgutils.alloca_once_value(call.builder, native.value)
    return NativeValue(call.builder.bitcast(copy, cgutils.voidptr_t), native.is_error, release)
