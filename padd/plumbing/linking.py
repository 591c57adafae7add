"""Compiling a function that only kernels call, no further than they need.

Numba links every function with its callees, optimises it and makes machine code of it, and then does all that again
within each caller. A search that is five calls deep pays five times. Here only the kernel at the top pays.
"""

from typing import Any

from numba.core import codegen, compiler

from padd.plumbing.collecting import no_collecting

# These serve closures and arithmetic on whole arrays, which inner functions do not have.
_NEEDLESS_PASSES = "InlineClosureLikes", "NopythonRewrites"


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        with no_collecting():
            return super().compile_extra(function)


class InnerCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0].__name__ not in _NEEDLESS_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        library = self.state.library = _Unlinked(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # Numba wants a built-in function to stand for the code. Called from Python, this one raises its message.
        stand_in = f"{{only a kernel can call {function.__name__}}}".format
        context.insert_user_function(stand_in, result.fndesc, list(library.needed))
        return result._replace(entry_point=stand_in)


class _Unlinked(codegen.JITCodeLibrary):  # type: ignore[misc]
    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self.needed = {self: None}  # In order: LLVM links a function only if an earlier one calls it.

    def add_linking_library(self, library: Any) -> None:
        self.needed[library] = None

    def finalize(self) -> None:
        self._finalized = True
