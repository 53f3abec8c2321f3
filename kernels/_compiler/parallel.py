"""The one ``prange`` loop, which runs any kernel once for each worker.

It calls the kernel by its address. Called by name, the kernel would be optimized and
compiled twice more inside the loop, which takes seconds.
"""

from functools import partial
from typing import Any

import numpy as np
from numba import prange
from numba._dispatcher import compute_fingerprint
from numba.core import cgutils, types
from numba.extending import intrinsic

from .._typing import Array
from .decorators import kernel

_addresses: dict[tuple[Any, bytes], int] = {}


def get_compiled_address(function: Any, args: tuple[Any, ...]) -> int:
    """Where the machine code of ``function(*args, worker_index, worker_count)`` starts.

    The function must return None.
    """
    key = function, compute_fingerprint(args)  # Much faster than computing the types.
    if key not in _addresses:
        signature = (*map(function.typeof_pyval, args), types.intp, types.intp)
        function.compile(signature)
        compiled = function.overloads[signature]
        _addresses[key] = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return _addresses[key]


@intrinsic  # type: ignore[untyped-decorator]
def _call_and_check_error(
    _: Any, address: Any, args: Any, worker_index: Any, worker_count: Any
) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, argument_types = context.call_conv, (*args, types.intp, types.intp)
        pointer = convention.get_function_type(types.none, argument_types).as_pointer()
        callee = builder.inttoptr(values[0], pointer)
        arguments = [*cgutils.unpack_tuple(builder, values[1]), *values[2:]]
        return convention.call_function(builder, callee, types.none, argument_types, arguments)[
            0
        ].is_error

    return types.boolean(types.intp, args, types.intp, types.intp), lower


@partial(kernel, parallel=True)
def run_workers_in_prange(address: int, args: tuple[Any, ...], failed: Array) -> None:
    """Run a worker for each entry of ``failed``, and mark those that raised an exception."""
    for worker_index in prange(len(failed)):
        failed[worker_index] = _call_and_check_error(
            address, args, np.intp(worker_index), len(failed)
        )
