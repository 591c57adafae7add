"""Compiling a function that only kernels call, no further than they need.

Numba optimises every function and makes machine code of it, and then does both again within each caller. A search
that is five calls deep pays five times. Here only the kernel at the top does either.
"""

from typing import Any

from numba.core import codegen, compiler


class _Unoptimized(codegen.JITCodeLibrary):  # type: ignore[misc]
    """These replace private steps. If Numba renames one, its own runs, and compiling is merely slower."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkedCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        # Numba wants a built-in function to stand for the code. Called from Python, this one raises its message.
        refuse = f"{{only a kernel can call {function.__name__}}}".format
        context = self.state.targetctx
        self.state.library = _Unoptimized(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        context.insert_user_function(refuse, result.fndesc, [result.library])
        return result._replace(entry_point=refuse)
