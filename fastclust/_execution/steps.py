"""Long serial jobs as generators that yield every so often, so that Ctrl-C stops them."""

import threading
from collections.abc import Callable, Generator

from .threads import run_blocks

type Steps[T] = Generator[None, None, T]

STEP_BUDGET = 200_000_000  # Vectorized multiply-adds in one step: some tens of milliseconds.


class TaskCancelled(Exception):
    """Ends a job because another one failed."""


def finish_steps[T](steps: Steps[T]) -> T:
    """Run a generator to its end on this thread, and return its result."""
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    finally:
        steps.close()


def run_steps[T](
    task: Callable[[int], Steps[T]], count: int, n_jobs: int | None, description: str | None = None
) -> list[T]:
    """`run_blocks` for generators. When one fails, the others end at their next step."""
    errors: list[BaseException] = []
    cancelled = threading.Event()

    def finish_job(job: int) -> T:
        try:
            steps = task(job)
            while not cancelled.is_set():
                next(steps)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        except BaseException as error:
            errors.append(error)
            cancelled.set()
        raise TaskCancelled

    try:
        return run_blocks(finish_job, count, n_jobs, description=description)
    except TaskCancelled:
        raise errors[0] from None
    finally:
        cancelled.set()
