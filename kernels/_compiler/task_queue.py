"""A lock-free queue from which threads inside a kernel claim the tasks of a loop.

Each iteration has the same phases, and a phase starts when the previous one is complete. Phase
p has ``phase_starts[p + 1] - phase_starts[p]`` tasks. No task belongs to a particular thread,
so any number of threads can join or leave between tasks.
"""

import sys
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from .._typing import Array
from .decorators import inline

# Indices into the counters, in separate cache lines.
NEXT_TASK, COMPLETED_TASKS, ITERATION_LIMIT = 0, 16, 32
# Returned instead of a phase.
FINISHED, TIMED_OUT = -1, -2
_POLLS_PER_YIELD = 256
_MAX_POLLS = 1 << 19  # Some milliseconds, after which the caller can check for cancellation.

_yield_processor = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.intc()
)


def create_counters(max_iterations: int) -> Array:
    counters = np.zeros(ITERATION_LIMIT + 1, np.int64)
    counters[ITERATION_LIMIT] = min(max_iterations, np.iinfo(np.int64).max)
    return counters


def _get_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


@intrinsic  # type: ignore[untyped-decorator]
def _load(_: Any, counters: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_get_pointer(context, builder, signature, args), "seq_cst", 8)

    return types.int64(counters, types.intp), lower


@intrinsic  # type: ignore[untyped-decorator]
def _add(_: Any, counters: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, args)
        return builder.atomic_rmw("add", pointer, args[2], "seq_cst")

    return types.int64(counters, types.intp, types.int64), lower


@intrinsic  # type: ignore[untyped-decorator]
def _compare_and_swap(_: Any, counters: Any, index: Any, expected: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, args)
        return builder.extract_value(builder.cmpxchg(pointer, args[2], args[3], "seq_cst"), 1)

    return types.boolean(counters, types.intp, types.int64, types.int64), lower


@inline
def claim_task(counters: Array, phase_starts: Array) -> tuple[int, int, int]:
    """Wait for a task; return its iteration, its phase and its index in that phase."""
    for poll in range(1, _MAX_POLLS):
        task = _load(counters, NEXT_TASK)
        iteration, offset = task // phase_starts[-1], task % phase_starts[-1]
        phase = 0
        while offset >= phase_starts[phase + 1]:
            phase += 1
        index = offset - phase_starts[phase]
        if _load(counters, COMPLETED_TASKS) >= task - index:
            if iteration >= _load(counters, ITERATION_LIMIT):
                return iteration, FINISHED, 0
            if _compare_and_swap(counters, NEXT_TASK, task, task + 1):
                return iteration, phase, index
        elif poll % _POLLS_PER_YIELD == 0:
            _yield_processor()  # The thread that is awaited may need this core.
    return 0, TIMED_OUT, 0


@inline
def complete_task(counters: Array) -> None:
    _add(counters, COMPLETED_TASKS, 1)


@inline
def set_iteration_limit(counters: Array, limit: int) -> None:
    """End the loop early. Only the single task of a phase may call this."""
    _add(counters, ITERATION_LIMIT, limit - _load(counters, ITERATION_LIMIT))
