"""A shorter compilation for helpers that only ever run inlined in a kernel.

Numba optimizes each helper and emits machine code for it, then does both again in every
caller. Here a helper stays as LLVM IR until it reaches its kernel.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        pairs = zip(self._final_module.functions, self._shared_module.functions, strict=True)
        for own, shared in pairs:
            if not own.is_declaration:
                own.linkage = "available_externally"  # LLVM emits no code for these.
                if shared.linkage.name == "external":
                    shared.linkage = "linkonce_odr"
        super()._finalize_final_module()


class HelperCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing_context: Any, context: Any, _: Any, *rest: Any) -> None:
        library = _HelperLibrary(context.codegen(), "helper")
        super().__init__(typing_context, context, library, *rest)
