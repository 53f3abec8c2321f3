"""The one place that runs blocks of work on threads.

Threads last for one public call at most, because a pool kept across ``fork`` hangs the child.
The caller works too, so it sees Ctrl-C after any block.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from .._config import check_setting, config_context, get_config, get_setting
from ..kernels._compiler.arithmetic import ceil_div
from .limits import count_available_cores
from .progress import Progress

# Costs are rough nanoseconds on one core. Starting a thread takes about 100,000.
THREAD_COST = 400_000
BLOCK_COST = 30_000_000
_MIN_BLOCKS = 16


def get_thread_count(n_jobs: int | None) -> int:
    check_setting("n_jobs", n_jobs)
    requested = n_jobs or get_setting("n_jobs") or -1
    return int(requested if requested > 0 else max(1, count_available_cores() + 1 + requested))


class _ThreadState(threading.local):
    pool: ThreadPoolExecutor | None = None


_state = _ThreadState()


@contextmanager
def reuse_thread_pool(n_jobs: int | None) -> Iterator[None]:
    """Let this thread's runs share their workers, for a job of many short passes."""
    previous_pool = _state.pool
    with ThreadPoolExecutor(max(get_thread_count(n_jobs) - 1, 1), "fastclust") as _state.pool:
        try:
            yield
        finally:
            _state.pool = previous_pool


def _start_worker(run_tasks: Callable[..., None], task: Callable[[int], Any]) -> Callable[[], Any]:
    """Return a function that joins the worker."""
    settings = get_config()

    def run() -> None:
        with config_context(**settings):
            run_tasks(task)

    if _state.pool:
        future = _state.pool.submit(run)
        return lambda: future.cancel() or future.result()
    worker = threading.Thread(target=run, name="fastclust")
    worker.start()
    return worker.join


class TaskQueue:
    """Assigns block indices in order, each when its ``get_dependencies`` are done."""

    def __init__(self, count: int, get_dependencies: Callable[[int], Iterable[int]] | None) -> None:
        self._pending, self._get_dependencies = iter(range(count)), get_dependencies
        self._changed = threading.Condition()
        self.results: dict[int, Any] = {}
        self.errors: list[BaseException] = []

    def _take_block(self) -> int | None:
        with self._changed:
            block = next(self._pending, None)
            if block is not None and self._get_dependencies:
                dependencies = tuple(self._get_dependencies(block))
                while not (self.errors or all(b in self.results for b in dependencies)):
                    self._changed.wait()
            return None if self.errors else block

    def run_tasks(self, task: Callable[[int], Any], progress: Progress | None = None) -> None:
        reported = 0
        try:
            while (block := self._take_block()) is not None:
                result = task(block)
                with self._changed:
                    self.results[block] = result
                    self._changed.notify_all()
                if progress:
                    done = len(self.results)
                    progress.advance(done - reported)
                    reported = done
        except BaseException as error:
            self.stop(error)

    def stop(self, error: BaseException) -> None:
        with self._changed:
            self.errors.append(error)
            self._changed.notify_all()


def run_blocks[T](
    task: Callable[[int], T],
    count: int,
    n_jobs: int | None,
    *,
    get_dependencies: Callable[[int], Iterable[int]] | None = None,
    description: str | None = None,
) -> list[T]:
    """Return ``[task(0), ..., task(count - 1)]``, computed on up to ``n_jobs`` threads.

    ``get_dependencies(block)`` names earlier blocks that must finish first. A ``description`` gives
    long runs a progress bar. Workers have the calling thread's settings.
    """
    if count == 1:
        if n_jobs is not None:
            check_setting("n_jobs", n_jobs)
        return [task(0)]
    queue, joins, thread_count = (
        TaskQueue(count, get_dependencies),
        [],
        min(get_thread_count(n_jobs), count),
    )
    try:
        with suppress(RuntimeError):  # No more threads can start; fewer do the same work.
            for _ in range(thread_count - 1):
                joins.append(_start_worker(queue.run_tasks, task))
        with Progress(count, description) as progress:
            queue.run_tasks(task, progress)
    except BaseException as error:
        queue.stop(error)
    for join in joins:
        join()
    if queue.errors:
        raise queue.errors[0]
    return [queue.results[block] for block in range(count)]


def choose_block_size(n_items: int, item_cost: float, multiple: int = 1) -> int:
    """Items per block. It ignores ``n_jobs``, so sums folded in order never depend on it."""
    total = n_items * item_cost
    count = max(min(total // THREAD_COST, _MIN_BLOCKS), total // BLOCK_COST, 1)
    return max(1, ceil_div(n_items, int(count) * multiple)) * multiple


def run_ranges[T](
    task: Callable[[int, int], T],
    n_items: int,
    item_cost: float,
    n_jobs: int | None,
    *,
    multiple: int = 1,
    description: str | None = None,
) -> list[T]:
    """Call ``task(start, stop)`` on blocks of ``range(n_items)``; return results in order."""
    if 0 < n_items * item_cost < THREAD_COST and n_jobs is None:
        return [task(0, n_items)]
    size = choose_block_size(n_items, item_cost, multiple)
    return run_blocks(
        lambda block: task(block * size, min((block + 1) * size, n_items)),
        ceil_div(n_items, size),
        n_jobs,
        description=description,
    )
